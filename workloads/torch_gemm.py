"""A square bf16 GEMM in cuBLAS.

Inputs are made on the CPU, so the GEMM is the only kernel launched. Every 64th row of the result
is checked there in fp32, which meets every tile of that height or more.
"""

import argparse
import sys

import torch
from steps import Steps, close, positive

SAMPLED_ROWS = slice(None, None, 64)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("n", type=positive, nargs="?", default=4096)
    parser.add_argument("launches", type=positive, nargs="?", default=2)
    args = parser.parse_args()

    torch.manual_seed(0)
    a, b = (torch.randn(args.n, args.n).bfloat16() for _ in range(2))
    on_device = a.cuda(), b.cuda()

    steps = Steps()
    for _ in range(args.launches):
        product = steps.run(lambda: torch.mm(*on_device))

    correct = close(product.cpu()[SAMPLED_ROWS], a[SAMPLED_ROWS].float() @ b.float(), 0.01)
    return steps.report("torch_gemm", args.n, correct)


if __name__ == "__main__":
    sys.exit(main())
