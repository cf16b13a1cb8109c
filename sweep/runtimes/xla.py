"""JAX's side of a case."""

from typing import Any

import numpy as np

from sweep.outputs import Array, from_numpy


def reset() -> None:
    np.random.seed(0)


def to_array(value: Any) -> Array:
    return from_numpy(np.asarray(value))
