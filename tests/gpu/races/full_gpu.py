"""A PyTorch process whose kernel fills the GPU. Usage: full_gpu.py stuck|slow READY_FILE"""

import sys
from pathlib import Path

import torch
import triton
import triton.language as tl
from triton.language.extra.cuda import globaltimer

SLOW_NS = 8 * 10**9


@triton.jit
def full_stuck(flag, out):
    while tl.load(flag, volatile=True) == 0:  # @hang
        pass
    tl.store(out + tl.program_id(0), tl.program_id(0))


@triton.jit
def full_slow(duration_ns, out):
    start = globaltimer()
    while globaltimer() - start < duration_ns:
        pass
    tl.store(out + tl.program_id(0), tl.program_id(0))


def main():
    ctas = 16 * torch.cuda.get_device_properties(0).multi_processor_count
    out = torch.zeros(ctas, dtype=torch.int32, device="cuda")
    if sys.argv[1] == "stuck":
        full_stuck[(ctas,)](torch.zeros_like(out), out, num_warps=4)
    else:
        full_slow[(ctas,)](SLOW_NS, out, num_warps=4)
    Path(sys.argv[2]).touch()
    assert out.tolist() == list(range(ctas))
    print("PASS full_gpu", flush=True)


if __name__ == "__main__":
    main()
