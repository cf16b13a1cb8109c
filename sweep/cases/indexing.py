"""PyTorch's gathers, scatters, embeddings and copies."""

import torch
import torch.nn.functional as F

from sweep.runtimes.pytorch import DEVICE, Table, across, both_ways, indices, mask, permutation

MOVES: Table = {
    "index": lambda t: t(24, 50)[indices(24, 40), indices(50, 40)],
    "index_put": lambda t: t(40, 50).index_put_((permutation(40),), t(40, 50)),
    "index_select": lambda t: t(24, 64).index_select(0, indices(24, 40)),
    "index_select_few": lambda t: t(24, 50).index_select(1, indices(50, 5)),
    "index_copy": lambda t: t(40, 50).index_copy_(0, permutation(40), t(40, 50)),
    "index_fill": lambda t: t(40, 50).index_fill_(0, permutation(9), 1),
    "gather": lambda t: t(24, 50).gather(1, indices(50, 24, 30)),
    "scatter": lambda t: t(500).scatter_(0, permutation(500), t(500)),
    "take": lambda t: t(24, 50).take(indices(1200, 300)),
    "masked_scatter": lambda t: t(900).masked_scatter_(mask(900), t(900)),
    "cat": lambda t: torch.cat([t(24, 64), t(24, 32)], 1),
    "cat_odd": lambda t: torch.cat([t(3, 5, 7), t(3, 2, 7)], 1),
    "transpose": lambda t: t(40, 50).T.contiguous(),
    "flip": lambda t: t(24, 50).flip(1),
    "roll": lambda t: t(24, 50).roll(7, 1),
    "triu": lambda t: t(40, 50).triu(),
}

SUMS: Table = {
    "scatter_add": lambda t: t(24, 50).scatter_add_(1, indices(50, 24, 70), t(24, 70)),
    "scatter_max": lambda t: t(50).scatter_reduce_(0, indices(50, 700), t(700), "amax"),
    "index_add": lambda t: t(24, 50).index_add_(0, indices(24, 40), t(40, 50)),
    "index_add_few": lambda t: t(24, 50).index_add_(0, indices(24, 5), t(5, 50)),
    "index_min": lambda t: t(24, 50).index_reduce_(0, indices(24, 40), t(40, 50), "amin"),
    "accumulate": lambda t: t(24, 70).index_put_((indices(24, 40),), t(40, 70), True),
    "accumulate_narrow": lambda t: t(24, 8).index_put_((indices(24, 40),), t(40, 8), True),
    "accumulate_scalars": lambda t: t(24).index_put_((indices(24, 200),), t(200), True),
}

EMBEDDINGS: Table = {
    "embedding": lambda t: both_ways(lambda w: F.embedding(indices(30, 50), w), t(30, 40)),
    # Two equal batches, so that the race between them cannot change the result.
    "embedding_batches": lambda t: both_ways(
        lambda w: F.embedding(indices(30, 1024).repeat(2), w), t(30, 8)
    ),
    "embedding_many": lambda t: both_ways(lambda w: F.embedding(indices(30, 3100), w), t(30, 8)),
    "embedding_renorm": lambda t: F.embedding(indices(30, 50), t(30, 40), max_norm=1.0),
    "bag_mean": lambda t: both_ways(lambda w: F.embedding_bag(indices(30, 6, 9), w), t(30, 40)),
    "pad_reflect": lambda t: both_ways(lambda x: F.pad(x, [2] * 4, "reflect"), t(2, 3, 9, 9)),
    "pad_replicate": lambda t: both_ways(lambda x: F.pad(x, [2] * 2, "replicate"), t(2, 3, 40)),
    "unfold": lambda t: both_ways(lambda x: F.unfold(x, 3), t(2, 3, 9, 9)),
    "windows": lambda t: both_ways(lambda x: x.unfold(1, 5, 2), t(6, 50)),
}

BAGS: Table = {
    "bag_max": lambda t: both_ways(
        lambda w: F.embedding_bag(indices(30, 6, 9), w, mode="max"), t(30, 40)
    ),
}

INDEX_MAKERS: Table = {
    "repeat_interleave": lambda t: torch.repeat_interleave(t(40)),
    "tril_indices": lambda t: torch.tril_indices(40, 30, dtype=t.dtype, device=DEVICE),
    "arange": lambda t: torch.arange(900, dtype=t.dtype, device=DEVICE),
}

CASES = across(
    ("f32 bf16 u8 c128", MOVES),
    ("f32 f16 i64 f64", SUMS),
    ("f32 bf16 f64", EMBEDDINGS),
    ("f32 f16 f64", BAGS),
    ("i64 i32", INDEX_MAKERS),
)
