"""Numba's side of a case."""

from typing import Any

import numpy as np

from sweep.outputs import Array, from_numpy

# numba-cuda 0.30 names this alias as it loads, and NumPy 2.5 has dropped it.
vars(np).setdefault("row_stack", np.vstack)


def reset() -> None:
    np.random.seed(0)


def to_array(value: Any) -> Array:
    return from_numpy(value.copy_to_host() if hasattr(value, "copy_to_host") else np.asarray(value))
