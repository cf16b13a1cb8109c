"""PyTorch's sorts, selections and scans, many of them CUB's."""

import torch

from sweep.runtimes.pytorch import DEVICE, Table, across, mask

# Each size has its own algorithm. Where ties leave indices open, only values are compared.
SORTS: Table = {
    "sort_tiny": lambda t: t(6, 20).sort().values,
    "sort_warp": lambda t: t(6, 100).sort(stable=True),
    "sort_block": lambda t: t(3, 900).sort(stable=True, descending=True),
    "sort_large_block": lambda t: t(2, 3000).sort(stable=True),
    "sort_device": lambda t: t(9000).sort(stable=True),
    "sort_segments": lambda t: t(2, 4200).sort(stable=True),
    "topk": lambda t: t(4, 500).topk(9).values,
    "topk_across_blocks": lambda t: t(21_000).topk(40).values,
    "kthvalue": lambda t: t(4, 500).kthvalue(77).values,
    "median": lambda t: t(4, 501).median(1).values,
    "mode": lambda t: t.put(torch.randint(0, 9, (4, 200))).mode(1).values,
    "searchsorted": lambda t: torch.searchsorted(t.put(t.host(300).sort().values), t(500)),
}

SCANS: Table = {
    "cumsum_rows": lambda t: t(24, 160).cumsum(1, dtype=t.dtype),
    "cumsum_columns": lambda t: t(60, 40).cumsum(0, dtype=t.dtype),
    "cumsum_device": lambda t: t.put(torch.randint(0, 400, (20_000,)) == 0).cumsum(
        0, dtype=t.dtype
    ),
    "cumprod": lambda t: t(24, 9).cumprod(1, dtype=t.dtype),
    "cummax_rows": lambda t: t(24, 160).cummax(1),
    "cummin_columns": lambda t: t(60, 40).cummin(0),
}

SELECTIONS: Table = {
    "nonzero": lambda t: t(70, 90).nonzero(),
    "unique": lambda t: t(6000).unique(return_inverse=True, return_counts=True),
    "unique_consecutive": lambda t: t(6000).unique_consecutive(return_counts=True),
    "masked_select": lambda t: t(6000).masked_select(mask(6000)),
}

OTHERS: Table = {
    "logcumsumexp": lambda t: t(24, 160).logcumsumexp(1),
    "unique_rows": lambda t: t.put(torch.randint(0, 3, (300, 3))).unique(dim=0),
    "mode_long": lambda t: t.put(torch.randint(0, 9, (3000,))).mode().values,
    "multinomial": lambda t: t.unit(4, 300).multinomial(20, replacement=True),
    "multinomial_once": lambda t: t.unit(4, 300).multinomial(1),
    "randperm": lambda _: torch.randperm(3000, device=DEVICE),
    "isin": lambda t: torch.isin(t.distinct(500), t.distinct(90)),
    "nonzero_static": lambda t: t(6000).nonzero_static(size=5000),
}

CASES = across(
    ("f32 i64 bf16 u8", SORTS),
    ("f32 i64 f64 f16", SCANS),
    ("i64 f32 bool", SELECTIONS),
    ("f32", OTHERS),
)
