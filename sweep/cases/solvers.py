"""cuSOLVER and cuBLAS's batched solvers, as PyTorch calls them."""

import torch
from torch import linalg

from sweep.runtimes.pytorch import DEVICE, Maker, Table, Tensor, across

if DEVICE == "cuda":
    torch.backends.cuda.preferred_linalg_library("cusolver")


def definite(t: Maker, *shape: int) -> Tensor:
    root = t.host(*shape, shape[-1])
    return t.put(root @ root.mH + shape[-1] * torch.eye(shape[-1]))


DIRECT: Table = {
    "cholesky": lambda t: linalg.cholesky(definite(t, 40)),
    "cholesky_batched": lambda t: linalg.cholesky(definite(t, 3, 12)),
    "cholesky_solve": lambda t: torch.cholesky_solve(t(24, 3), definite(t, 24)),
    "lu": lambda t: linalg.lu_factor(t(40, 40)),
    "lu_batched": lambda t: linalg.lu(t(9, 12, 12)),
    "solve": lambda t: linalg.solve(definite(t, 24), t(24, 3)),
    "inverse_batched": lambda t: linalg.inv(definite(t, 9, 8)),
    "triangular": lambda t: linalg.solve_triangular(definite(t, 40), t(40, 5), upper=True),
    "qr": lambda t: linalg.qr(t(40, 20)),
}

ITERATIVE: Table = {
    "eigh": lambda t: linalg.eigh(definite(t, 20)),
    "eigh_batched": lambda t: linalg.eigh(definite(t, 3, 8)),
    "svd_jacobi": lambda t: linalg.svd(t(36, 10), full_matrices=False),
    "svd_batched": lambda t: linalg.svd(t(3, 8, 6)),
    "svd_qr": lambda t: linalg.svdvals(t(12, 8), driver="gesvd" if DEVICE == "cuda" else None),
    "least_squares": lambda t: linalg.lstsq(t(24, 8), t(24, 2), driver="gels").solution,
    "ldl": lambda t: linalg.ldl_factor(definite(t, 16)),
}

CASES = across(("f32 f64 c64", DIRECT), ("f32 f64", ITERATIVE))
