"""PyTorch's side of a case. Inputs are made on the CPU, so only the kernels under test run."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from sweep.outputs import Array, from_numpy

DEVICE = os.environ.get("SWEEP_DEVICE", "cuda")
TYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f64": torch.float64,
    "c64": torch.complex64,
    "c128": torch.complex128,
    "i64": torch.int64,
    "i32": torch.int32,
    "i16": torch.int16,
    "i8": torch.int8,
    "u8": torch.uint8,
    "bool": torch.bool,
}

Tensor = Any
Cases = dict[str, Callable[[], object]]


def reset() -> None:
    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.allow_tf32 = True
    torch.backends.cuda.matmul.allow_tf32 = False


def to_array(tensor: Tensor) -> Array:
    host = tensor.detach().cpu().to_dense().resolve_conj().resolve_neg()
    if host.dtype == torch.complex32:
        host = torch.view_as_real(host)
    if host.dtype == torch.bfloat16:
        return from_numpy(host.float().numpy(), "bfloat16")
    is_float8 = host.is_floating_point() and host.element_size() == 1
    return from_numpy((host.view(torch.uint8) if is_float8 else host).numpy())


@dataclass(frozen=True)
class Maker:
    """Makes tensors of one type."""

    dtype: Any

    def host(self, *shape: int) -> Tensor:
        if self.dtype.is_complex:
            return torch.randn(shape, dtype=self.dtype)
        if self.dtype.is_floating_point:
            return torch.randn(shape).to(self.dtype)
        bounds = (0, 2) if self.dtype == torch.bool else (1, 100)
        return torch.randint(*bounds, shape).to(self.dtype)

    def put(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.dtype).to(DEVICE)

    def __call__(self, *shape: int) -> Tensor:
        return self.put(self.host(*shape))

    def unit(self, *shape: int) -> Tensor:
        return self.put(torch.rand(shape) * 0.8 + 0.1)

    def distinct(self, *shape: int) -> Tensor:
        """Without ties, as far as the type allows."""
        return self.put(torch.randperm(math.prod(shape)).reshape(shape))

    def channels_last(self, *shape: int) -> Tensor:
        layout = torch.channels_last if len(shape) == 4 else torch.channels_last_3d
        return self.put(self.host(*shape).contiguous(memory_format=layout))


Table = Mapping[str, Callable[[Maker], object]]


def across(*groups: tuple[str, Table]) -> Cases:
    """Each table in each of its types. A case's second type comes after every case's first."""
    ranked = [
        (rank, f"{name}.{type_name}", partial(case, Maker(TYPES[type_name])))
        for types, table in groups
        for rank, type_name in enumerate(types.split())
        for name, case in table.items()
    ]
    return {name: case for _, name, case in sorted(ranked, key=lambda entry: entry[0])}


def indices(limit: int, *shape: int) -> Tensor:
    return torch.randint(0, limit, shape).to(DEVICE)


def permutation(count: int) -> Tensor:
    return torch.randperm(count).to(DEVICE)


def mask(*shape: int) -> Tensor:
    return (torch.rand(shape) < 0.5).to(DEVICE)


def _gradients(result: Tensor, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
    upstream = Maker(result.dtype)(*result.shape)
    gradients = torch.autograd.grad(result, inputs, upstream, allow_unused=True)
    return [gradient for gradient in gradients if gradient is not None]


def both_ways(function: Callable[..., Tensor], *inputs: Tensor) -> list[Tensor]:
    """The function's result, and the gradients of its inputs."""
    result = function(*(tensor.requires_grad_() for tensor in inputs))
    return [result, *_gradients(result, inputs)]


def trained(model: Any, t: Maker, forward: Callable[[Any], Tensor]) -> list[Tensor]:
    """Gradients are joined, so that one which is only rounding noise is not judged by itself."""
    result = forward(model.to(t.dtype).to(DEVICE))
    learned = [parameter for parameter in model.parameters() if parameter.requires_grad]
    return [result, torch.cat([each.cpu().flatten() for each in _gradients(result, learned)])]
