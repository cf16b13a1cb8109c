"""Square fp16 matmul in Triton through TMA descriptors (HGMMA, UTMALDG and UTMASTG on sm_90).

Inputs and the reference are made on the CPU, so matmul_tma is the only kernel launched.
The inputs are small integers, so the check is exact. Above n = 1024 it takes one row of each tile.
"""

import argparse
import sys
import time

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

BLOCK = 64
LARGEST_CHECKED_IN_FULL = 1024


# Triton gives annotations a meaning of its own, so the kernel has no others.
@triton.jit  # type: ignore[untyped-decorator]
def matmul_tma(a_desc, b_desc, c_desc, n, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    row = tl.program_id(0) * BLOCK
    col = tl.program_id(1) * BLOCK
    acc = tl.zeros((BLOCK, BLOCK), dtype=tl.float32)
    for k in range(0, n, BLOCK):
        acc = tl.dot(a_desc.load([row, k]), b_desc.load([k, col]), acc)
    c_desc.store([row, col], acc.to(tl.float16))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("n", type=int, nargs="?", default=768, help=f"a multiple of {BLOCK}")
    parser.add_argument("launches", type=int, nargs="?", default=2)
    args = parser.parse_args()
    if args.n <= 0 or args.n % BLOCK or args.launches <= 0:
        parser.error(f"n must be a positive multiple of {BLOCK}, and launches positive")

    torch.manual_seed(0)
    a, b = (torch.randint(-2, 3, (args.n, args.n), dtype=torch.int8).half() for _ in range(2))
    rows = slice(None, None, 1 if args.n <= LARGEST_CHECKED_IN_FULL else BLOCK)
    expected = (a[rows].float() @ b.float()).half()
    tensors = [t.cuda() for t in (a, b, torch.zeros_like(a))]
    descriptors = [TensorDescriptor.from_tensor(t, [BLOCK, BLOCK]) for t in tensors]
    grid = (args.n // BLOCK, args.n // BLOCK)
    options = {"BLOCK": BLOCK, "num_warps": 4, "num_stages": 3}
    matmul_tma.warmup(*descriptors, args.n, grid=grid, **options)  # compile outside the timing

    times_ms = []
    for _ in range(args.launches):
        start = time.perf_counter()
        matmul_tma[grid](*descriptors, args.n, **options)
        torch.cuda.synchronize()
        times_ms.append((time.perf_counter() - start) * 1e3)
        print(f"TIME ms={times_ms[-1]:.4f}", flush=True)

    correct = torch.equal(tensors[2].cpu()[rows], expected)
    print(
        f"RESULT triton_matmul size={args.n} launches={args.launches} first_ms={times_ms[0]:.3f} "
        f"last_ms={times_ms[-1]:.3f} check={'PASS' if correct else 'FAIL'}",
        flush=True,
    )
    return 0 if correct else 1


if __name__ == "__main__":
    sys.exit(main())
