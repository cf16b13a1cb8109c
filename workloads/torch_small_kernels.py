"""A PyTorch loop of tiny kernels, whose time is all in launching them.

The `operators` loop is bare tensor operators, the least host work that PyTorch does for a kernel.
The `training` loop is optimiser steps of a tiny model.

With --turns it takes turns with other copies of itself: for each line on that Unix socket, which
names a core and a loop, it times that loop there and answers with the microseconds per iteration.
"""

import argparse
import os
import socket
import statistics
import sys
import time

import torch

WARM_UP_LOOPS = 3
LOOPS = 20


class Operators:
    iterations = 500

    def __init__(self) -> None:
        self.counter, self.identity = torch.zeros(32, 32).cuda(), torch.eye(32).cuda()
        self.steps = 0

    def step(self) -> None:
        self.counter.add_(1)
        self.result = (self.counter * 2).relu() @ self.identity
        self.steps += 1

    def is_right(self) -> bool:
        return bool((self.result.cpu() == 2 * self.steps).all())


class Training:
    iterations = 40

    def __init__(self) -> None:
        torch.manual_seed(0)
        layers = torch.nn.Linear(32, 32), torch.nn.ReLU(), torch.nn.Linear(32, 32)
        self.model = torch.nn.Sequential(*layers).cuda()
        self.optimiser = torch.optim.SGD(self.model.parameters(), lr=0.01)
        self.batch = torch.randn(32, 32).cuda()
        self.first_loss = self.loss().item()

    def loss(self) -> torch.Tensor:
        return torch.nn.functional.mse_loss(self.model(self.batch), self.batch)

    def step(self) -> None:
        self.optimiser.zero_grad()
        self.loss().backward()
        self.optimiser.step()

    def is_right(self) -> bool:
        return bool(self.loss().item() < self.first_loss)


def time_loop(loop: Operators | Training) -> tuple[float, bool]:
    """Microseconds per iteration, and whether the result was right."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(loop.iterations):
        loop.step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e6 / loop.iterations, loop.is_right()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", metavar="SOCKET")
    parser.add_argument("--loop", choices=("operators", "training"), default="operators")
    args = parser.parse_args()

    torch.set_num_threads(1)
    # Otherwise the backward pass runs on a thread that is not pinned.
    torch.autograd.set_multithreading_enabled(False)
    kinds: dict[str, Operators | Training] = {"operators": Operators(), "training": Training()}
    for loop in [*kinds.values()] * WARM_UP_LOOPS:
        time_loop(loop)

    loops = []
    if args.turns:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(args.turns)
            for line in connection.makefile():
                core, kind = line.split()
                os.sched_setaffinity(0, {int(core)})
                loops.append(time_loop(kinds[kind]))
                connection.sendall(f"{loops[-1][0]}\n".encode())
    else:
        loops = [time_loop(kinds[args.loop]) for _ in range(LOOPS)]

    correct = all(right for _, right in loops)
    median = statistics.median(microseconds for microseconds, _ in loops)
    check = "PASS" if correct else "FAIL"
    print(f"RESULT torch_small_kernels iteration_us={median:.3f} check={check}")
    return 0 if correct else 1


if __name__ == "__main__":
    sys.exit(main())
