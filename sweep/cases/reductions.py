"""PyTorch's reductions: within a warp, within a block and across blocks."""

import torch

from sweep.runtimes.pytorch import DEVICE, Table, across, both_ways

ACROSS_BLOCKS = 140_000

ANY_TYPE: Table = {
    "sum_rows": lambda t: t(24, 160).sum(1),
    "sum_columns": lambda t: t(160, 24).sum(0),
    "sum_odd_columns": lambda t: t(300, 6).sum(0),
    "sum_all": lambda t: t(ACROSS_BLOCKS).sum(),
    "max_rows": lambda t: t(24, 160).max(1),
    "min_columns": lambda t: t(160, 24).min(0),
    "amax_all": lambda t: t(ACROSS_BLOCKS).amax(),
    "argmax_all": lambda t: t(ACROSS_BLOCKS).argmax(),
    "argmin_columns": lambda t: t(160, 24).argmin(0),
    "aminmax": lambda t: torch.aminmax(t(24, 160), dim=1),
    "any": lambda t: t(24, 160).any(1),
    "all_columns": lambda t: t(160, 24).all(0),
}

FLOATS: Table = {
    "mean": lambda t: t(24, 160).mean(1),
    "mean_tall": lambda t: t(9000, 8).mean(0),
    "var_mean": lambda t: torch.var_mean(t(24, 160), 1),
    "std_all": lambda t: t(ACROSS_BLOCKS).std(),
    "std_columns": lambda t: t(160, 24).std(0),
    "norm_1": lambda t: t(24, 160).norm(1, 1),
    "norm_2": lambda t: t(ACROSS_BLOCKS).norm(),
    "norm_3": lambda t: t(160, 24).norm(3, 0),
    "norm_max": lambda t: t(24, 160).norm(torch.inf, 1),
    "nansum": lambda t: t(24, 160).nansum(1),
    "logsumexp": lambda t: t(24, 160).logsumexp(1),
}

WIDE_FLOATS: Table = {
    "product": lambda t: t(24, 20).prod(1),
    "histc": lambda t: t(5000).histc(40, -3, 3),
    "weighted_bincount": lambda t: torch.randint(0, 50, (5000,)).to(DEVICE).bincount(t(5000)),
    "cdist": lambda t: both_ways(lambda a, b: torch.cdist(a, b, 1.5), t(12, 40), t(9, 40)),
    "pdist": lambda t: both_ways(torch.pdist, t(12, 40)),
    "segments": lambda t: both_ways(
        lambda x: torch.segment_reduce(x, "max", lengths=torch.tensor([5, 45, 150]).to(DEVICE)),
        t(200),
    ),
    "renorm": lambda t: t(24, 160).renorm(2, 0, 1),
}

COMPLEX: Table = {name: ANY_TYPE[name] for name in ("sum_rows", "sum_all", "sum_columns")}
COUNTS: Table = {
    "bincount": lambda t: t(5000).bincount(),
    "bincount_wide": lambda t: t(5000).bincount(minlength=70_000),
    "count_nonzero": lambda t: t(24, 160).count_nonzero(1),
}

CASES = across(
    ("f32 i64 bf16 f64 u8", ANY_TYPE),
    ("f32 f16 f64", FLOATS),
    ("f32 f64", WIDE_FLOATS),
    ("c64 c128", COMPLEX),
    ("i64 i32", COUNTS),
)
