"""PyTorch's element-wise kernels, its random numbers and its optimisers."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

from sweep.runtimes.pytorch import DEVICE, Maker, Table, Tensor, across, both_ways, mask

N = 1100  # More than one block, and a tail.


def unary(names: str, space: Any = torch) -> Table:
    def case(name: str) -> Callable[[Maker], object]:
        return lambda t: getattr(space, name)(t.unit(N))

    return {name: case(name) for name in names.split()}


def binary(names: str) -> Table:
    def case(name: str) -> Callable[[Maker], object]:
        return lambda t: getattr(torch, name)(t(N), t(N))

    return {name: case(name) for name in names.split()}


def activations(names: str) -> Table:
    def case(name: str) -> Callable[[Maker], object]:
        return lambda t: both_ways(getattr(F, name), t(N))

    return {name: case(name) for name in names.split()}


def tensors(t: Maker) -> list[Tensor]:
    return [t.unit(300), t.unit(7, 9)]


def fused_adamw(t: Maker) -> object:
    weights, steps = tensors(t), [torch.tensor(1.0).to(DEVICE)] * 2
    rates = {"lr": 0.1, "beta1": 0.9, "beta2": 0.99, "weight_decay": 0.1, "eps": 1e-6}
    state = tensors(t), tensors(t), tensors(t)
    torch._fused_adamw_(weights, *state, [], steps, **rates, amsgrad=False, maximize=False)
    return weights


FORMS: Table = {
    "add_broadcast": lambda t: t(24, 50) + t(50),
    "multiply_strided": lambda t: t(40, 40).T * t(40, 40),
    "add_unaligned": lambda t: t(N)[1:] + t(N)[1:],
    "add_mixed_types": lambda t: t(N) + Maker(torch.int16)(N),
    "where": lambda t: torch.where(mask(N), t(N), t(N)),
    "masked_fill": lambda t: t(N).masked_fill_(mask(N), 1),
    "fill": lambda t: t(N).fill_(1),
}

FLOATS: Table = {
    "clamp": lambda t: t(N).clamp(-0.5, 0.5),
    "lerp": lambda t: torch.lerp(t(N), t(N), t(N)),
    "addcmul": lambda t: torch.addcmul(t(N), t(N), t(N)),
    "power": lambda t: t.unit(N) ** t(N),
    "cube": lambda t: t(N) ** 3,
    "sine_of_large": lambda t: t.put(t.host(N) * 1e12).sin(),
    "frexp": lambda t: t(N).frexp(),
    "linspace": lambda t: torch.linspace(0, 1, N, dtype=t.dtype, device=DEVICE),
    "to_float8": lambda t: t(N).to(torch.float8_e4m3fn),
    "glu": lambda t: both_ways(F.glu, t(24, 50)),
    "prelu": lambda t: both_ways(F.prelu, t(4, 6, 9), t(6)),
    "dropout": lambda t: both_ways(lambda x: F.dropout(x, 0.3), t(N)),
    "normal": lambda t: t(N).normal_(),
    "uniform": lambda t: t(N).uniform_(),
    "exponential": lambda t: t(N).exponential_(),
    "bernoulli": lambda t: t.unit(N).bernoulli(),
    "poisson": lambda t: torch.poisson(t.put(torch.rand(N) * 30)),
    "gamma": lambda t: torch._standard_gamma(t.unit(N)),
}

OPTIMISERS: Table = {
    "fused_adamw": fused_adamw,
    "foreach_lerp": lambda t: torch._foreach_lerp(tensors(t), tensors(t), 0.1),
    "foreach_addcdiv": lambda t: torch._foreach_addcdiv(tensors(t), tensors(t), tensors(t)),
    "foreach_norm": lambda t: torch._foreach_norm([t(300), t(70_000)]),
}

CASES = across(
    ("f32 bf16", activations("gelu silu mish elu softplus hardswish leaky_relu logsigmoid")),
    ("f32 f64", unary("exp log log1p sqrt rsqrt sin tan acos sinh tanh erf sigmoid round")),
    ("bf16 f64", binary("add div atan2 fmod remainder floor_divide hypot logaddexp maximum")),
    ("i64 u8", binary("mul floor_divide remainder bitwise_xor lt eq minimum")),
    ("c64 c128", binary("add mul div")),
    ("f32 i64 f16", FORMS),
    ("f32 f64", FLOATS),
    ("f32 bf16", OPTIMISERS),
    # These are compiled at run time.
    ("f32 f64", unary("digamma erfinv i0e ndtri bessel_j0 gammaln", torch.special)),
    ("c64", unary("exp sqrt abs")),
    ("i32", binary("gcd")),
)
