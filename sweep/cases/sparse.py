"""cuSPARSE and PyTorch's own sparse kernels."""

import torch

from sweep.runtimes.pytorch import DEVICE, Maker, Table, Tensor, across

N = 64


def holes(t: Maker) -> Tensor:
    return t.host(N, N) * (torch.rand(N, N) < 0.1)


def csr(t: Maker) -> Tensor:
    return holes(t).to_sparse_csr().to(DEVICE)


def coo(t: Maker) -> Tensor:
    return holes(t).to_sparse().to(DEVICE)


def bsr(t: Maker) -> Tensor:
    return holes(t).to_sparse_bsr((4, 4)).to(DEVICE)


def triangular_solve(t: Maker, columns: int) -> Tensor:
    matrix = (holes(t).triu(1) / 8 + torch.eye(N)).to_sparse_csr().to(DEVICE)
    return torch.triangular_solve(t(N, columns), matrix).solution


def with_repeats(t: Maker) -> Tensor:
    return torch.sparse_coo_tensor(torch.randint(0, 12, (2, 300)), t.host(300)).to(DEVICE)


PRODUCTS: Table = {
    "csr_vector": lambda t: csr(t) @ t(N),
    "csr_dense": lambda t: csr(t) @ t(N, 24),
    "csr_dense_transposed": lambda t: csr(t) @ t(24, N).T,
    "dense_csr": lambda t: t(24, N) @ csr(t),
    "coo_dense": lambda t: torch.sparse.mm(coo(t), t(N, 24)),
    "csr_csr": lambda t: csr(t) @ csr(t),
    "sampled": lambda t: torch.sparse.sampled_addmm(csr(t), t(N, 16), t(16, N)),
    "csr_add": lambda t: csr(t) + csr(t),
    "bsr_vector": lambda t: bsr(t) @ t(N),
    "triangular_vector": lambda t: triangular_solve(t, 1),
    "triangular_matrix": lambda t: triangular_solve(t, 6),
}

FORMATS: Table = {
    "bsr_dense": lambda t: torch.addmm(t(N, 8), bsr(t), t(N, 8)),
    "coalesce": lambda t: with_repeats(t).coalesce(),
    "dense_to_csr": lambda t: t.put(holes(t)).to_sparse_csr(),
    "csr_to_csc": lambda t: csr(t).to_sparse_csc(),
    "coo_to_dense": lambda t: coo(t).to_dense(),
    "coo_multiply": lambda t: coo(t) * coo(t),
    "coo_softmax": lambda t: torch.sparse.softmax(coo(t), 1),
    "coo_sum": lambda t: torch.sparse.sum(coo(t), 0),
}

CASES = across(("f32 f64 c64", PRODUCTS), ("f32", FORMATS))
