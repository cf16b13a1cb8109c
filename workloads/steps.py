"""What the PyTorch workloads share: arguments, timed steps, comparing and the result line."""

import argparse
import time
from collections.abc import Callable
from typing import TypeVar

import torch

Result = TypeVar("Result")


def positive(text: str) -> int:
    if int(text) <= 0:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


class Steps:
    """Times steps, synchronisation included. Its lines are flushed, since a run may be stopped."""

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        self.times_ms: list[float] = []

    def run(self, step: Callable[[], Result]) -> Result:
        torch.cuda.synchronize()
        self._print(f"BEGIN monotonic_s={time.monotonic():.4f}")
        start = time.perf_counter()
        result = step()
        torch.cuda.synchronize()
        self.times_ms.append((time.perf_counter() - start) * 1e3)
        self._print(f"TIME ms={self.times_ms[-1]:.4f}")
        return result

    def report(self, name: str, size: int, correct: bool) -> int:
        """Prints the result line, and returns the exit status."""
        print(
            f"RESULT {name} size={size} launches={len(self.times_ms)} "
            f"first_ms={self.times_ms[0]:.3f} last_ms={self.times_ms[-1]:.3f} "
            f"check={'PASS' if correct else 'FAIL'}",
            flush=True,
        )
        return 0 if correct else 1

    def _print(self, line: str) -> None:
        if not self._quiet:
            print(line, flush=True)


def close(actual: torch.Tensor, expected: torch.Tensor, tolerance: float) -> bool:
    return bool((actual.cpu().float() - expected).norm() <= tolerance * expected.norm())
