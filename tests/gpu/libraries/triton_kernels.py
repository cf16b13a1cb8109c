"""Triton kernels. Those that share a name come from different modules, as under autotuning."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from tests.gpu.libraries.inputs import integers, normal
from workloads.triton_matmul import BLOCK, matmul_tma


@triton.jit
def triton_scale(source, target, count, SIZE: tl.constexpr):
    offsets = tl.program_id(0) * SIZE + tl.arange(0, SIZE)
    values = tl.load(source + offsets, mask=offsets < count)
    tl.store(target + offsets, values * 3, mask=offsets < count)


@triton.jit
def triton_softmax(source, target, SIZE: tl.constexpr):
    offsets = tl.program_id(0) * SIZE + tl.arange(0, SIZE)
    row = tl.load(source + offsets)
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(target + offsets, powers / tl.sum(powers, axis=0))


@triton.jit
def triton_scan(source, target, SIZE: tl.constexpr):
    offsets = tl.program_id(0) * SIZE + tl.arange(0, SIZE)
    tl.store(target + offsets, tl.cumsum(tl.load(source + offsets), axis=0))


@triton.jit
def triton_count(source, target, SIZE: tl.constexpr):
    bins = tl.load(source + tl.program_id(0) * SIZE + tl.arange(0, SIZE))
    tl.atomic_add(target + bins, 1)


@triton.jit
def triton_matmul(a, b, c, n, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), dtype=tl.float32)
    for start in range(0, n, DEPTH):
        depth = start + tl.arange(0, DEPTH)
        left = tl.load(a + rows[:, None] * n + depth[None, :])
        right = tl.load(b + depth[:, None] * n + columns[None, :])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * n + columns[None, :], total)


def zeros(*shape, dtype=torch.float32):
    return torch.zeros(*shape, dtype=dtype).cuda()


def scale(size):
    target = zeros(3000)
    triton_scale[(triton.cdiv(3000, size),)](normal(3000), target, 3000, SIZE=size)
    return target


def by_rows(kernel, source):
    target = zeros(*source.shape, dtype=source.dtype)
    kernel[(source.shape[0],)](source, target, SIZE=source.shape[1])
    return target


def matmul(dtype, tile, warps):
    n = 256
    a, b, c = normal(n, n, dtype=dtype), normal(n, n, dtype=dtype), zeros(n, n)
    triton_matmul[(n // tile, n // tile)](a, b, c, n, TILE=tile, DEPTH=32, num_warps=warps)
    return c


def matmul_through_descriptors():
    n = 256
    tensors = [normal(n, n, dtype=torch.half) for _ in range(3)]
    descriptors = [TensorDescriptor.from_tensor(tensor, [BLOCK, BLOCK]) for tensor in tensors]
    matmul_tma[(n // BLOCK, n // BLOCK)](*descriptors, n, BLOCK=BLOCK)
    return tensors[2]


TRITON = {
    "scale_128": lambda: scale(128),
    "scale_1024": lambda: scale(1024),
    "softmax": lambda: by_rows(triton_softmax, normal(8, 512)),
    "scan": lambda: by_rows(triton_scan, normal(8, 512)),
    "count": lambda: by_rows(triton_count, integers(50, 8, 256, dtype=torch.int32)),
    "matmul_fp16": lambda: matmul(torch.half, 128, 8),
    "matmul_bf16_small_tiles": lambda: matmul(torch.bfloat16, 32, 2),
    "matmul_tf32": lambda: matmul(torch.float32, 64, 4),
    "matmul_tma": matmul_through_descriptors,
}
