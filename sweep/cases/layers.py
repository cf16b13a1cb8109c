"""PyTorch's own kernels for the layers of networks, forward and backward."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from sweep.runtimes.pytorch import DEVICE, Maker, Table, Tensor, across, both_ways, indices

Case = Callable[[Maker], object]
IMAGE, VOLUME = (2, 8, 10, 10), (1, 3, 6, 6, 6)


def on(shape: tuple[int, ...], layer: Callable[[Tensor], Tensor]) -> Case:
    return lambda t: both_ways(layer, t(*shape))


def on_channels_last(layer: Callable[[Tensor], Tensor]) -> Case:
    return lambda t: both_ways(layer, t.channels_last(*IMAGE))


def layer_norm(rows: int, width: int) -> Case:
    return lambda t: both_ways(
        lambda x, w, b: F.layer_norm(x, (width,), w, b), t(rows, width), t(width), t(width)
    )


def batch_norm(t: Maker, x: Tensor) -> object:
    def layer(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return torch.native_batch_norm(x, weight, bias, None, None, True, 0.1, 1e-5)[0]

    return both_ways(layer, x, t(8), t(8))


def attention(backend: object, queries: int, keys: int, head: int, causal: bool = False) -> Case:
    def case(t: Maker) -> object:
        with sdpa_kernel(backend if DEVICE == "cuda" else SDPBackend.MATH):
            return both_ways(
                lambda *qkv: F.scaled_dot_product_attention(*qkv, is_causal=causal),
                *(t(1, 2, tokens, head) for tokens in (queries, keys, keys)),
            )

    return case


NORMS: Table = {
    "softmax_warp": on((24, 100), lambda x: x.softmax(1)),
    "softmax_block": on((2, 2500), lambda x: x.softmax(1)),
    "softmax_long": on((2, 20_001), lambda x: x.softmax(1)),
    "softmax_columns": on((2, 100, 6), lambda x: x.softmax(1)),
    "log_softmax_narrow": on((24, 7), lambda x: x.log_softmax(1)),
    "log_softmax_block": on((2, 5000), lambda x: x.log_softmax(1)),
    "layer_norm": layer_norm(24, 160),
    "layer_norm_odd": layer_norm(300, 33),
    "rms_norm": lambda t: both_ways(lambda x, w: F.rms_norm(x, (160,), w), t(24, 160), t(160)),
    "group_norm": lambda t: both_ways(lambda x, w: F.group_norm(x, 2, w), t(*IMAGE), t(8)),
    "batch_norm": lambda t: batch_norm(t, t(*IMAGE)),
    "batch_norm_channels_last": lambda t: batch_norm(t, t.channels_last(4, 8, 24, 24)),
    "weight_norm": lambda t: both_ways(torch._weight_norm, t(24, 160), t(24, 1)),
    "cross_entropy": on((24, 50), lambda x: F.cross_entropy(x, indices(50, 24))),
}

POOLS: Table = {
    "max_pool": on(IMAGE, lambda x: F.max_pool2d(x, 3, 2)),
    "max_pool_channels_last": on_channels_last(lambda x: F.max_pool2d(x, 3, 2)),
    "max_pool_3d": on(VOLUME, lambda x: F.max_pool3d(x, 2)),
    "average_pool": on(IMAGE, lambda x: F.avg_pool2d(x, 3, 2)),
    "average_pool_3d": on(VOLUME, lambda x: F.avg_pool3d(x, 2)),
    "adaptive_average": on(IMAGE, lambda x: F.adaptive_avg_pool2d(x, 3)),
    "adaptive_average_channels_last": on_channels_last(lambda x: F.adaptive_avg_pool2d(x, 3)),
    "adaptive_max": on(IMAGE, lambda x: F.adaptive_max_pool2d(x, 3)),
    "nearest": on(IMAGE, lambda x: F.interpolate(x, 15)),
    "bilinear": on(IMAGE, lambda x: F.interpolate(x, 15, mode="bilinear")),
    "bicubic": on(IMAGE, lambda x: F.interpolate(x, 15, mode="bicubic")),
    "trilinear": on(VOLUME, lambda x: F.interpolate(x, 8, mode="trilinear")),
    "depthwise": lambda t: both_ways(
        lambda x, w: F.conv2d(x, w, groups=8), t(*IMAGE), t(8, 1, 3, 3)
    ),
}

WIDE_ONLY: Table = {
    "antialias": on(IMAGE, lambda x: F.interpolate(x, 6, mode="bilinear", antialias=True)),
    "grid_sample": lambda t: both_ways(
        lambda x, grid: F.grid_sample(x, grid, align_corners=False), t(*IMAGE), t(2, 6, 6, 2)
    ),
    "nll_2d": on(IMAGE, lambda x: F.nll_loss(x, indices(8, 2, 10, 10))),
    "multi_margin": on((6, 50), lambda x: F.multi_margin_loss(x, indices(50, 6))),
    "multilabel_margin": on((6, 9), lambda x: F.multilabel_margin_loss(x, indices(9, 6, 9))),
    "binary_cross_entropy": lambda t: both_ways(
        lambda x: F.binary_cross_entropy(x, t.unit(300)), t.unit(300)
    ),
    "ctc": on(
        (12, 2, 6),
        lambda x: F.ctc_loss(x.log_softmax(2), indices(5, 2, 4) + 1, [12, 11], [4, 3]),
    ),
}

FLASH: Table = {
    "flash": attention(SDPBackend.FLASH_ATTENTION, 128, 128, 64),
    "flash_causal": attention(SDPBackend.FLASH_ATTENTION, 100, 100, 128, causal=True),
    "flash_split_keys": attention(SDPBackend.FLASH_ATTENTION, 8, 512, 32),
}
EFFICIENT: Table = {"efficient": attention(SDPBackend.EFFICIENT_ATTENTION, 70, 140, 32)}

CASES = across(
    ("f32 bf16 f64", NORMS),
    ("f32 f16", POOLS),
    ("f32 f64", WIDE_ONLY),
    ("f16 bf16", FLASH),
    ("f32 bf16", EFFICIENT),
)
