"""Kernels that Numba compiles from Python, and those of its own library."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda, float32
from numba.cuda import random

THREADS, TILE = 64, 8
TYPES = {"f32": np.float32, "f64": np.float64}


def waves(source: Any, target: Any) -> None:
    for i in range(cuda.grid(1), source.size, cuda.gridsize(1)):
        target[i] = math.sin(source[i]) * math.exp(source[i]) + math.sqrt(abs(source[i]))


def block_sums(source: Any, target: Any) -> None:
    partial = cuda.shared.array(THREADS, float32)
    me = cuda.threadIdx.x
    partial[me] = source[cuda.grid(1)]
    step = THREADS // 2
    while step > 0:
        cuda.syncthreads()
        if me < step:
            partial[me] += partial[me + step]
        step //= 2
    if me == 0:
        target[cuda.blockIdx.x] = partial[0]


def histogram(source: Any, target: Any) -> None:
    bins = cuda.shared.array(THREADS, float32)
    me = cuda.threadIdx.x
    bins[me] = 0
    cuda.syncthreads()
    cuda.atomic.add(bins, int(abs(source[cuda.grid(1)]) * 20) % THREADS, 1)
    cuda.syncthreads()
    cuda.atomic.add(target, me, bins[me])


def local_sort(source: Any, target: Any) -> None:
    window = cuda.local.array(TILE, float32)
    me = cuda.grid(1)
    for count in range(TILE):
        value, at = source[(me + count) % source.size], count
        while at > 0 and window[at - 1] > value:
            window[at] = window[at - 1]
            at -= 1
        window[at] = value
    target[me] = window[TILE // 2]


def warp_sums(source: Any, target: Any) -> None:
    total = source[cuda.grid(1)]
    for level in range(5):
        total += cuda.shfl_xor_sync(0xFFFFFFFF, total, 1 << level)
    target[cuda.grid(1)] = total


def reverse_across_grid(source: Any, target: Any) -> None:
    me = cuda.grid(1)
    source[me] *= 2
    cuda.cg.this_grid().sync()
    target[me] = source[source.size - 1 - me]


def squared(source: Any, target: Any) -> None:
    left = cuda.shared.array((TILE, TILE), float32)
    right = cuda.shared.array((TILE, TILE), float32)
    x, y = cuda.grid(2)
    column, row = cuda.threadIdx.x, cuda.threadIdx.y
    total = 0.0
    for start in range(0, source.shape[0], TILE):
        left[row, column], right[row, column] = source[y, start + column], source[start + row, x]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[row, k] * right[k, column]
        cuda.syncthreads()
    target[y, x] = total


def draw(states: Any, target: Any) -> None:
    target[cuda.grid(1)] = random.xoroshiro128p_normal_float32(states, cuda.grid(1))


@functools.cache
def compiled(function: Callable[..., None]) -> Any:
    return cuda.jit(function)


@functools.cache
def summation() -> Any:
    return cuda.reduce(lambda a, b: a + b)


def normal(dtype: Any, *shape: int) -> Any:
    return cuda.to_device(np.random.standard_normal(shape).astype(dtype))


def launch(function: Callable[..., None], dtype: Any) -> object:
    is_flat = function is not squared
    shape = (2 * THREADS,) if is_flat else (2 * TILE, 2 * TILE)
    grid, block = (2, THREADS) if is_flat else ((2, 2), (TILE, TILE))
    target = cuda.to_device(np.zeros(shape, dtype))
    compiled(function)[grid, block](normal(dtype, *shape), target)
    return target


def random_numbers() -> object:
    target = normal(np.float32, THREADS)
    compiled(draw)[1, THREADS](random.create_xoroshiro128p_states(THREADS, seed=1), target)
    return target


KERNELS = (waves, block_sums, histogram, local_sort, warp_sums, reverse_across_grid, squared)
CASES: dict[str, Callable[[], object]] = {
    f"{kernel.__name__}.{type_name}": functools.partial(launch, kernel, dtype)
    for type_name, dtype in TYPES.items()
    for kernel in KERNELS
} | {
    "reduce.f32": lambda: summation()(normal(np.float32, 1000)),
    "random.f32": random_numbers,
}
