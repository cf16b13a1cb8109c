"""CuPy's side of a case."""

from typing import Any

import cupy
import numpy as np

from sweep.outputs import Array, from_numpy


def reset() -> None:
    np.random.seed(0)


def to_array(value: Any) -> Array:
    # A sparse matrix is made dense on the host, since the order of its entries is open.
    host = value.get().toarray() if hasattr(value, "toarray") else cupy.asnumpy(value)
    return from_numpy(host)
