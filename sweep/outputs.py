"""What a case returns, in a form that needs no library, and how two such results compare."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

# What another order of summing may change, as a share of the array's largest magnitude.
TOLERANCES = {
    "float64": 1e-9,
    "complex128": 1e-9,
    "float32": 1e-3,
    "complex64": 1e-3,
    "float16": 2e-2,
    "bfloat16": 5e-2,
}


@dataclass(frozen=True)
class Array:
    data: bytes  # Doubles if there is a tolerance.
    tolerance: float | None = None


def from_numpy(values: Any, type_name: str = "") -> Array:
    """`type_name` is the type on the GPU, where NumPy lacks it."""
    tolerance = TOLERANCES.get(type_name or values.dtype.name)
    if tolerance is not None:
        values = values.astype("complex128" if values.dtype.kind == "c" else "float64")
    return Array(values.tobytes(), tolerance)


def _excess(expected: Array, actual: Array) -> float:
    if expected == actual:
        return 0.0
    if expected.tolerance is None or len(expected.data) != len(actual.data):
        return math.inf
    wanted, got = (memoryview(array.data).cast("d") for array in (expected, actual))
    worst = 0.0
    for a, b in zip(wanted, got, strict=True):
        if a != b and not (math.isnan(a) and math.isnan(b)):
            worst = max(worst, abs(a - b) if math.isfinite(a - b) else math.inf)
    scale = max((abs(value) for value in wanted if math.isfinite(value)), default=0.0)
    return worst / (expected.tolerance * scale or math.ulp(0.0))


def difference(expected: Sequence[Array], actual: Sequence[Array]) -> float | None:
    """None for equal bits. Otherwise the largest difference, where 1 is the tolerance."""
    if list(expected) == list(actual):
        return None
    if len(expected) != len(actual):
        return math.inf
    return max(map(_excess, expected, actual))
