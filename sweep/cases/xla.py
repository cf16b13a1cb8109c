"""The kernels that XLA writes for JAX, and the libraries that it calls."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

TYPES = {"f32": np.float32, "bf16": jnp.bfloat16, "f64": np.float64}
Shape = tuple[int, ...]


def places(x: Any, limit: int) -> Any:
    return (jnp.abs(x) * 37).astype(jnp.int32) % limit


def network(x: Any, first: Any, second: Any) -> Any:
    return jax.nn.log_softmax(jax.nn.gelu(jax.nn.standardize(x) @ first) @ second)[:, 0].sum()


def pooled(x: Any) -> Any:
    return lax.reduce_window(x, -np.inf, lax.max, (3, 3), (2, 2), "SAME").sum()


def noise(x: Any) -> Any:
    return x + jax.random.normal(jax.random.key(places(x[0], 99)), x.shape, x.dtype)


COMMON: dict[str, tuple[Callable[..., Any], list[Shape]]] = {
    "pointwise": (lambda a, b: jnp.tanh(a) * jnp.exp(b) + jnp.sin(a), [(1100,), (1100,)]),
    "sum_rows": (lambda x: x.sum(1), [(6, 3000)]),
    "sum_columns": (lambda x: x.sum(0), [(300, 70)]),
    "sum_all": (jnp.sum, [(70_000,)]),
    "argmax": (lambda x: x.argmax(1), [(24, 500)]),
    "softmax": (jax.nn.softmax, [(24, 256)]),
    "transpose": (lambda x: x.T + 1, [(96, 80)]),
    "cumsum": (jnp.cumsum, [(3000,)]),
    "argsort": (jnp.argsort, [(4, 300)]),
    "matmul": (jnp.matmul, [(128, 96), (96, 64)]),
    "scatter_add": (lambda x, at: x.at[places(at, 40)].add(1), [(40, 16), (300,)]),
}

OTHERS: dict[str, tuple[Callable[..., Any], list[Shape]]] = {
    "network": (jax.grad(network, (1, 2)), [(16, 32), (32, 48), (48, 10)]),
    "sort_long": (jnp.sort, [(20_000,)]),
    "top_k": (lambda x: lax.top_k(x, 8), [(4, 2048)]),
    "gather": (lambda x, at: x[places(at, 40)], [(40, 16), (300,)]),
    "scan": (lambda x: lax.scan(lambda s, row: (jnp.tanh(s + row), s), x[0], x), [(5, 64)]),
    "branch": (lambda x: lax.cond(x[0] > 0, jnp.cos, jnp.cumsum, x), [(200,)]),
    "noise": (noise, [(900,)]),
    "pool_gradient": (jax.grad(pooled), [(20, 20)]),
    "convolution": (lambda x, w: lax.conv(x, w, (1, 1), "SAME"), [(1, 8, 12, 12), (8, 8, 3, 3)]),
    "attention": (jax.nn.dot_product_attention, [(1, 32, 2, 32)] * 3),
    "fft": (jnp.fft.rfft, [(4, 200)]),
    "cholesky": (
        lambda x: jnp.linalg.cholesky(x @ x.T + 16 * jnp.eye(16, dtype=x.dtype)),
        [(16, 16)],
    ),
    "special": (lambda x: lax.lgamma(x) + lax.erf_inv(x / 9), [(500,)]),
    "join": (lambda a, b: jnp.pad(jnp.concatenate([a, b[::-1]]), 2), [(9, 33), (5, 33)]),
}


def run(function: Callable[..., Any], shapes: list[Shape], dtype: Any) -> object:
    return function(*(np.random.standard_normal(shape).astype(dtype) for shape in shapes))


CASES = {
    f"{name}.{type_name}": partial(run, jax.jit(function), shapes, TYPES[type_name])
    for type_name, table in [("f32", COMMON | OTHERS), ("bf16", COMMON), ("f64", COMMON)]
    for name, (function, shapes) in table.items()
}
