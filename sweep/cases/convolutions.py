"""cuDNN, as PyTorch calls it."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend

from sweep.cases.layers import attention
from sweep.runtimes.pytorch import Maker, Table, across, both_ways, trained

Case = Callable[[Maker], object]


def convolution(channels: int, size: int, last: bool, groups: int = 1, stride: int = 1) -> Case:
    def case(t: Maker) -> object:
        make = t.channels_last if last else t
        return both_ways(
            lambda x, w: F.conv2d(x, w, stride=stride, groups=groups),
            make(1, channels, 12, 12),
            make(32, channels // groups, size, size),
        )

    return case


def batch_norm(t: Maker, last: bool) -> object:
    make, single = t.channels_last if last else t, Maker(torch.float32)
    return both_ways(
        lambda x, w, b: F.batch_norm(x, single(8), single.unit(8), w, b, training=True),
        *(make(2, 8, 12, 12), single(8), single(8)),
    )


def recurrent(kind: str) -> Case:
    return lambda t: trained(getattr(torch.nn, kind)(16, 32), t, lambda net: net(t(4, 2, 16))[0])


def any_algorithm(t: Maker) -> object:
    torch.backends.cudnn.deterministic = False
    torch.backends.cudnn.allow_tf32 = False
    return both_ways(F.conv2d, t(2, 6, 14, 14), t(10, 6, 5, 5))


CONVOLUTIONS: Table = {
    "plain": convolution(8, 3, last=False),
    "channels_last": convolution(32, 3, last=True),
    "strided": convolution(3, 5, last=False, stride=2),
    "grouped": convolution(32, 3, last=True, groups=4),
    "depthwise": convolution(32, 3, last=True, groups=32),
    "volume": lambda t: both_ways(F.conv3d, t(1, 8, 6, 6, 6), t(8, 8, 3, 3, 3)),
    "any_algorithm": any_algorithm,
}

OTHERS: Table = {
    "batch_norm": lambda t: batch_norm(t, last=False),
    "batch_norm_channels_last": lambda t: batch_norm(t, last=True),
    "lstm": recurrent("LSTM"),
    "gru": recurrent("GRU"),
}

CASES = across(
    ("f16 f32 f64", CONVOLUTIONS),
    ("f32 f16", OTHERS),
    ("bf16", {"attention": attention(SDPBackend.CUDNN_ATTENTION, 128, 128, 64, causal=True)}),
)
