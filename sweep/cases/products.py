"""cuBLAS and cuBLASLt, as PyTorch calls them."""

from collections.abc import Callable

import torch
import torch.nn.functional as F

from sweep.runtimes.pytorch import DEVICE, Maker, Table, across, both_ways


def gemm(m: int, n: int, k: int) -> Callable[[Maker], object]:
    return lambda t: t(m, k) @ t(k, n)


def tensor_float(t: Maker) -> object:
    torch.backends.cuda.matmul.allow_tf32 = True
    return both_ways(torch.mm, t(128, 96), t(96, 64))


def float8(t: Maker) -> object:
    narrow, one = Maker(torch.float8_e4m3fn), torch.tensor(1.0).to(DEVICE)
    return torch._scaled_mm(narrow(128, 128), narrow(128, 128).T, one, one, out_dtype=t.dtype)


GENERAL: Table = {
    "square": lambda t: both_ways(torch.mm, t(96, 96), t(96, 96)),
    "tiny": gemm(9, 7, 33),
    "unaligned": gemm(67, 45, 99),
    "deep": gemm(32, 32, 2048),
    "batched": lambda t: t(4, 48, 40) @ t(4, 40, 56),
    "matrix_vector": lambda t: t(128, 200) @ t(200),
    "transposed_vector": lambda t: t(200, 128).T @ t(200),
    "dot": lambda t: t(5000) @ t(5000),
}

NARROW: Table = {
    "wide": gemm(512, 768, 64),
    "flat": gemm(8, 1024, 256),
    "tall": gemm(1024, 24, 128),
    "bias": lambda t: F.linear(t(96, 64), t(80, 64), t(80)),
    "bias_gelu": lambda t: torch._addmm_activation(t(80), t(96, 64), t(64, 80), use_gelu=True),
    "float8": float8,
}

CASES = across(
    ("bf16 f32 f64 f16 c64 c128", GENERAL),
    ("bf16 f16", NARROW),
    # Only at such a size does cuBLAS choose clusters and two consumer groups.
    ("bf16", {"large": gemm(2048, 4096, 256)}),
    ("f32", {"tensor_float": tensor_float}),
    ("i8", {"integers": lambda t: torch._int_mm(t(128, 128), t(128, 128).T)}),
)
