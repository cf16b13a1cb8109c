"""PyTorch's own kernels. None of them sums floats in an order that depends on timing."""

import torch
import torch.nn.functional as F

from tests.gpu.libraries.inputs import integers, normal, positive, with_gradients

ROWS, WIDTH = 24, 160


def matrix(dtype=torch.float32):
    return normal(ROWS, WIDTH, dtype=dtype)


def image():
    return normal(2, 4, 12, 12)


ARITHMETIC = {
    "add": lambda: matrix() + matrix(),
    "add_bf16": lambda: matrix(torch.bfloat16) + matrix(torch.bfloat16),
    "multiply_broadcast": lambda: matrix() * normal(WIDTH),
    "divide_fp64": lambda: matrix(torch.float64) / positive(ROWS, WIDTH, dtype=torch.float64),
    "floor_divide_int64": lambda: integers(1 << 40, 999) // 77,
    "remainder": lambda: matrix() % 0.3,
    "power": lambda: positive(999) ** normal(999),
    "exp_fp16": lambda: matrix(torch.half).exp(),
    "log": lambda: positive(999).log(),
    "sin_fp64": lambda: torch.randn(999, dtype=torch.float64).mul(1e12).cuda().sin(),
    "atan2": lambda: torch.atan2(matrix(), matrix()),
    "erf": lambda: matrix().erf(),
    "multiply_complex": lambda: matrix(torch.complex64) * matrix(torch.complex64),
    "bessel_compiled_at_run_time": lambda: torch.special.i0e(normal(999)),
    "xor": lambda: integers(999, 999, dtype=torch.int32) ^ integers(999, 999, dtype=torch.int32),
    "where": lambda: torch.where(matrix() > 0, matrix(), matrix()),
}

LAYERS = {
    "gelu": lambda: with_gradients(F.gelu, matrix()),
    "silu_bf16": lambda: F.silu(matrix(torch.bfloat16)),
    "softmax": lambda: with_gradients(lambda x: x.softmax(-1), matrix()),
    "softmax_long": lambda: normal(2, 5000, dtype=torch.half).softmax(-1),
    "log_softmax_columns": lambda: matrix().log_softmax(0),
    "layer_norm": lambda: with_gradients(
        lambda x, weight: F.layer_norm(x, (WIDTH,), weight), matrix(), normal(WIDTH)
    ),
    "rms_norm_bf16": lambda: F.rms_norm(matrix(torch.bfloat16), (WIDTH,)),
    "group_norm": lambda: F.group_norm(image(), 2),
    "negative_log_likelihood": lambda: F.nll_loss(matrix(), integers(WIDTH, ROWS)),
    "max_pool": lambda: F.max_pool2d(image(), 3),
    "average_pool": lambda: F.avg_pool2d(image(), 3),
    "bilinear": lambda: F.interpolate(image(), scale_factor=1.5, mode="bilinear"),
    "dropout": lambda: F.dropout(matrix(), 0.3),
}

REDUCTIONS = {
    "sum_rows": lambda: matrix().sum(1),
    "sum_columns_bf16": lambda: matrix(torch.bfloat16).sum(0),
    "mean_of_all": lambda: normal(200_000).mean(),
    "variance": lambda: matrix().var(1),
    "norm": lambda: matrix().norm(dim=1),
    "argmax": lambda: matrix().argmax(1),
    "product_fp64": lambda: positive(ROWS, WIDTH, dtype=torch.float64).prod(1),
    "cumulative_sum_rows": lambda: matrix().cumsum(1),
    "cumulative_sum_int64": lambda: integers(100, 20_000).cumsum(0),
    "sort_rows": lambda: normal(4, 200).sort(dim=1, stable=True),
    "sort_long": lambda: integers(1 << 30, 9000, dtype=torch.int32).sort(stable=True),
    "top_values": lambda: normal(4, 500).topk(9).values,
    "nonzero": lambda: integers(2, 5000, dtype=torch.bool).nonzero(),
    "count_bins": lambda: integers(50, 5000).bincount(),
}

MOVES = {
    "transpose": lambda: matrix().permute(1, 0).contiguous(),
    "to_bf16": lambda: matrix().bfloat16(),
    "to_fp8": lambda: matrix().to(torch.float8_e4m3fn),
    "concatenate": lambda: torch.cat([matrix(), matrix(), matrix()], dim=1),
    "index": lambda: matrix()[integers(ROWS, 40), integers(WIDTH, 40)],
    "gather": lambda: matrix().gather(1, integers(WIDTH, ROWS, 30)),
    "embedding": lambda: F.embedding(integers(ROWS, 8), matrix()),
    "flip": lambda: matrix().flip(1),
    "roll": lambda: matrix().roll(7, 1),
    "lower_triangle": lambda: matrix().tril(),
    "reflect": lambda: F.pad(image(), (2, 2, 2, 2), mode="reflect"),
    "unfold": lambda: F.unfold(image(), 3),
    "search_sorted": lambda: torch.searchsorted(torch.linspace(-3, 3, 99).cuda(), matrix()),
    "arange": lambda: torch.arange(999, device="cuda"),
    "random_normal": lambda: torch.randn(999, device="cuda"),
    "add_to_many": lambda: torch._foreach_add([matrix(), normal(77)], 2.0),
}
