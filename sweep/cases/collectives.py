"""NCCL with one rank. A plain sum is then a copy; scaling and sending to oneself are kernels."""

import atexit
import functools
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist

from sweep.runtimes.pytorch import DEVICE, Maker, Tensor, across


@functools.cache
def join() -> None:
    store = dist.FileStore(str(Path(tempfile.mkdtemp()) / "store"), 1)
    dist.init_process_group(
        "nccl", store=store, rank=0, world_size=1, device_id=torch.device(DEVICE, 0)
    )
    atexit.register(dist.destroy_process_group)


def reduced(values: Tensor, operation: object) -> Tensor:
    join()
    dist.all_reduce(values, operation)
    return values


def exchanged(t: Maker) -> Tensor:
    join()
    received = t(3000)
    dist.all_to_all([received], [t(3000)])
    return received


CASES = across(
    ("f32 f16 bf16 f64", {"average": lambda t: reduced(t(3000), dist.ReduceOp.AVG)}),
    ("f32", {"scaled_sum": lambda t: reduced(t(3000), dist._make_nccl_premul_sum(0.5))}),
) | across(("f32", {"all_to_all": exchanged}))
