"""Launches a PyTorch and a Triton kernel three times, the second time in an NVTX range."""

import torch
import triton
import triton.language as tl


@triton.jit
def doubled(values):
    at = values + tl.arange(0, 32)
    tl.store(at, 2 * tl.load(at))


def with_pytorch(values):
    values.add_(1)


def with_triton(values):
    doubled[(1,)](values)


def step(values):
    with_pytorch(values)
    with_triton(values)


def main():
    values = torch.zeros(32).cuda()
    step(values)
    with torch.cuda.nvtx.range("step"), torch.cuda.nvtx.range("inner"):
        step(values)
    with torch.cuda.nvtx.range("another step"):
        step(values)
    assert values.tolist() == [14] * 32


if __name__ == "__main__":
    main()
