"""The modules of cases. Importing this needs none of their libraries."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Suite:
    library: str
    module: str  # Has CASES, from names to functions that return arrays.
    runtime: str  # Has reset() and to_array(). Suites with the same one can share a process.


def _suite(library: str, module: str, runtime: str = "pytorch") -> Suite:
    return Suite(library, f"sweep.cases.{module}", f"sweep.runtimes.{runtime}")


# In the order in which they start: the slowest to load first.
SUITES = (
    _suite("torch.compile", "compiled"),
    _suite("transformers", "language_models"),
    _suite("torchvision", "vision_models"),
    _suite("jax", "xla", "xla"),
    _suite("cupy", "cupy_arrays", "cupy_arrays"),
    _suite("numba", "numba_kernels", "numba_kernels"),
    _suite("nccl", "collectives"),
    _suite("cusolver", "solvers"),
    _suite("cusparse", "sparse"),
    _suite("cublas", "products"),
    _suite("cudnn", "convolutions"),
    _suite("pytorch", "ordering"),
    _suite("pytorch", "layers"),
    _suite("pytorch", "reductions"),
    _suite("pytorch", "indexing"),
    _suite("pytorch", "pointwise"),
    _suite("cufft", "transforms"),
)

LIBRARIES = tuple(dict.fromkeys(suite.library for suite in SUITES))
