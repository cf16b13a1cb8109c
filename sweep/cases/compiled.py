"""The Triton kernels that torch.compile writes."""

from collections.abc import Callable

import torch
import torch._inductor.config as inductor
import torch.nn.functional as F

from sweep.runtimes.pytorch import Maker, Table, Tensor, across, both_ways, indices

# Each of these would choose among kernels by timing them.
inductor.triton.autotune_pointwise = False
inductor.dynamic_scale_rblock = False
inductor.shape_padding = False


def compiled(function: Callable[..., object]) -> Callable[..., Tensor]:
    result: Callable[..., Tensor] = torch.compile(function, dynamic=False, fullgraph=True)
    return result


def block(x: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
    hidden = F.gelu(F.layer_norm(x, x.shape[-1:], scale) @ weight)
    return (hidden @ hidden.T / 64).softmax(-1) @ x + x


def reductions(rows: Tensor, columns: Tensor, long: Tensor, wide: Tensor) -> object:
    return rows.argmax(1), columns.sum(0), long.square().sum(), torch.var_mean(wide, 1)


def scans(rows: Tensor, long: Tensor, keys: Tensor) -> object:
    return rows.cumsum(1), long.cumsum(0), keys.sort(dim=1, stable=True)


def image(x: Tensor, scale: Tensor) -> Tensor:
    normal = F.batch_norm(x, None, None, scale, training=True).relu()
    return F.interpolate(F.max_pool2d(normal, 2), scale_factor=2.0)


def loss(table: Tensor, tokens: Tensor, targets: Tensor) -> Tensor:
    return F.cross_entropy(F.embedding(tokens, table), targets)


def moves(a: Tensor, b: Tensor, rows: Tensor, at: Tensor) -> object:
    return a.T + b, torch.cat([rows.sin(), rows.flip(1)], 1), F.dropout(a[at], 0.2)


def lookup(t: Maker) -> object:
    tokens, targets = indices(30, 40), indices(200, 40)
    return both_ways(lambda table: compiled(loss)(table, tokens, targets), t(30, 200))


COMMON: Table = {
    "reductions": lambda t: compiled(reductions)(t(24, 100), t(300, 40), t(70_000), t(3, 3000)),
    "block": lambda t: both_ways(compiled(block), t(32, 64), t(64, 64), t(64)),
}

OTHERS: Table = {
    "scans": lambda t: compiled(scans)(t(6, 300), indices(9, 40_000), t(4, 64)),
    "moves": lambda t: compiled(moves)(t(70, 50), t(50, 70), t(9, 33), indices(70, 20)),
    "loss": lookup,
    "image": lambda t: both_ways(compiled(image), t(2, 8, 12, 12), t(8)),
}

CASES = across(("f32 bf16", COMMON), ("f32", OTHERS))
