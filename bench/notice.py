"""How much later programs start with the GPU notice preloaded and armed. It needs no GPU."""

import argparse
import os
import shutil
import statistics
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from bench import product

COMMANDS = {
    "sh": ["sh", "-c", ":"],
    "git": ["git", "--version"],
    "python": [sys.executable, "-c", "pass"],
}


def milliseconds(command: list[str], env: Mapping[str, str]) -> float:
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(command[0], command, env, file_actions=quiet), 0)
    elapsed = time.perf_counter() - start
    if status != 0:
        sys.exit(f"{' '.join(command)} failed")
    return 1000 * elapsed


def measure(command: list[str], library: Path, runs: int) -> tuple[float, float, float]:
    """The medians without the library, with it, and of the difference within a pair."""
    bare = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "LD_PRELOAD": ""}
    environments = [bare, {**bare, "LD_PRELOAD": str(library)}]
    times: list[list[float]] = [[], []]
    for run in range(runs):
        # They take turns to go first, so that neither profits from the other's warm caches.
        for kind in (run % 2, 1 - run % 2):
            times[kind].append(milliseconds(command, environments[kind]))
    added = [preloaded - alone for alone, preloaded in zip(*times, strict=True)]
    return statistics.median(times[0]), statistics.median(times[1]), statistics.median(added)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.notice", description=__doc__)
    parser.add_argument("--library", type=Path, default=product.DIST / "lib/libwarplens-notice.so")
    parser.add_argument("--runs", type=int, default=500, help="pairs of runs of each program")
    args = parser.parse_args()
    if not args.library.is_file():
        parser.error(f"{args.library} is missing; run `make dist`, or give --library")
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    print(f"{'program':8}{'alone, ms':>12}{'preloaded':>12}{'added':>12}")
    for name, (program, *arguments) in COMMANDS.items():
        if found := shutil.which(program):
            figures = measure([found, *arguments], args.library.absolute(), args.runs)
            print(f"{name:8}" + "".join(f"{figure:12.3f}" for figure in figures))
        else:
            print(f"{name:8} is not installed")


if __name__ == "__main__":
    main()
