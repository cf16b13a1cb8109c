"""cuFFT, as PyTorch calls it. Each length has kernels of its own."""

from collections.abc import Callable

import torch

from sweep.runtimes.pytorch import Maker, Table, across


def transforms(name: str, *lengths: int) -> Table:
    def case(length: int) -> Callable[[Maker], object]:
        return lambda t: getattr(torch.fft, name)(t(2, length))

    return {f"{name}_{length}": case(length) for length in lengths}


COMPLEX: Table = {
    **transforms("fft", 8, 64, 100, 127, 243, 343, 512, 1009, 4096, 32768),
    **transforms("irfft", 65, 501),
    "fft2": lambda t: torch.fft.fft2(t(64, 48)),
    "fft3": lambda t: torch.fft.fftn(t(8, 16, 10)),
}

CASES = across(
    ("c64 c128", COMPLEX),
    ("f32 f64", transforms("rfft", 32, 75, 1024)),
    ("f16", transforms("rfft", 256)),
)
