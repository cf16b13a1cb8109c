"""CuPy's own kernels, and its calls of Thrust, CUB, cuRAND, cuSPARSE and cuSOLVER."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import cupy as cp
import numpy as np

Make = Callable[..., Any]
Table = dict[str, Callable[[Make], object]]
TYPES = {"f32": np.float32, "f64": np.float64, "i32": np.int32}


def maker(dtype: Any) -> Make:
    return lambda *shape: cp.asarray((np.random.standard_normal(shape) * 20).astype(dtype))


def scipy(name: str) -> Any:
    """Imported late, so that one which is missing costs only its own cases."""
    return importlib.import_module(f"cupyx.scipy.{name}")


def csr(t: Make) -> Any:
    dense = cp.asnumpy(t(64, 64)) * (np.random.random((64, 64)) < 0.1)
    return scipy("sparse").csr_matrix(importlib.import_module("scipy.sparse").csr_matrix(dense))


def add_at(t: Make) -> object:
    totals = t(40)
    cp.add.at(totals, cp.asarray(np.random.randint(0, 40, 900)), t(900))
    return totals


COMMON: Table = {
    "arithmetic": lambda t: t(24, 50) * t(50) + t(24, 50),
    "sum_all": lambda t: t(70_000).sum(),
    "sum_columns": lambda t: t(160, 24).sum(0),
    "argmax": lambda t: t(9000).argmax(),
    "cumsum_rows": lambda t: t(6, 700).cumsum(1),
    "sort": lambda t: cp.sort(t(9000)),
    "argsort_rows": lambda t: cp.argsort(t(4, 300)),
    "add_at": add_at,
}

OTHERS: Table = {
    "variance": lambda t: t(160, 24).var(0),
    "partition": lambda t: cp.partition(t(3000), 5)[5],
    "nonzero": lambda t: cp.nonzero(t(70, 90) > 0),
    "histogram": lambda t: cp.histogram(t(5000), cp.asarray(np.linspace(-50, 50, 20)))[0],
    "take": lambda t: t(40, 16)[cp.asarray(np.random.randint(0, 40, 300))],
    "concatenate": lambda t: cp.concatenate([t(9, 33), t(5, 33)]),
    "random": lambda t: cp.random.RandomState(1).standard_normal(2000, dtype=t(1).dtype),
    "gaussian_filter": lambda t: scipy("ndimage").gaussian_filter(t(30, 30), 1.0),
    "median_filter": lambda t: scipy("ndimage").median_filter(t(30, 30), 3),
    "csr_vector": lambda t: csr(t) @ t(64),
    "csr_transpose": lambda t: csr(t).tocsc(),
    "csr_to_coo": lambda t: csr(t).tocoo().tocsc(),
    "csr_dense": lambda t: csr(t).toarray(),
    "solve": lambda t: cp.linalg.solve(t(20, 20), t(20, 2)),
}

CASES = {
    f"{name}.{type_name}": partial(case, maker(TYPES[type_name]))
    for type_name, table in [("f32", COMMON | OTHERS), ("i32", COMMON), ("f64", COMMON)]
    for name, case in table.items()
}
