"""A PyTorch loop of tiny kernels, whose time is all in launching them.

With --turns it takes turns with other copies of itself: for each line on that Unix socket, which
names a core, it times one loop on that core and answers with the microseconds per kernel.
"""

import argparse
import os
import socket
import statistics
import sys
import time

import torch

ITERATIONS = 500
KERNELS_PER_ITERATION = 4
WARM_UP_LOOPS = 3
LOOPS = 20


def time_loop(counter: torch.Tensor, identity: torch.Tensor) -> tuple[float, bool]:
    """Microseconds per kernel, and whether the result was right."""
    counter.zero_()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(ITERATIONS):
        counter.add_(1)
        result = (counter * 2).relu() @ identity
    torch.cuda.synchronize()
    microseconds = (time.perf_counter() - start) * 1e6 / (ITERATIONS * KERNELS_PER_ITERATION)
    return microseconds, bool((result.cpu() == 2 * ITERATIONS).all())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", metavar="SOCKET")
    args = parser.parse_args()

    torch.set_num_threads(1)
    tensors = torch.zeros(32, 32).cuda(), torch.eye(32).cuda()
    for _ in range(WARM_UP_LOOPS):
        time_loop(*tensors)

    loops = []
    if args.turns:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(args.turns)
            for core in connection.makefile():
                os.sched_setaffinity(0, {int(core)})
                loops.append(time_loop(*tensors))
                connection.sendall(f"{loops[-1][0]}\n".encode())
    else:
        loops = [time_loop(*tensors) for _ in range(LOOPS)]

    correct = all(right for _, right in loops)
    median = statistics.median(microseconds for microseconds, _ in loops)
    print(
        f"RESULT torch_small_kernels kernel_us={median:.3f} check={'PASS' if correct else 'FAIL'}"
    )
    return 0 if correct else 1


if __name__ == "__main__":
    sys.exit(main())
