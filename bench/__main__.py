"""Measures warplens on the programs in workloads/. Needs a Hopper GPU and `make dist`."""

import argparse
import functools
import itertools
import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from bench import (
    check_memory,
    check_speed,
    disk,
    peer,
    product,
    speed,
    timeline,
    unselected,
    whole_program,
)
from bench.measurement import Table

# A child's peak memory starts from its parent's, and the last part makes this process grow.
PARTS = ("disk", "speed", "whole_program", "check_speed", "check_memory", "timeline", "unselected")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--workloads", nargs="+", choices=speed.WORKLOADS, default=speed.WORKLOADS)
    parser.add_argument(
        "--check-workloads", nargs="+", choices=check_speed.WORKLOADS, default=check_speed.DEFAULTS
    )
    parser.add_argument("--modes", nargs="+", choices=product.MODES)
    parser.add_argument("--formats", nargs="+", choices=product.SUFFIXES)
    parser.add_argument("--launches", type=int, default=6, help="the first is reported apart")
    parser.add_argument("--folder", type=Path, default=Path("/var/tmp"), help="on a real disk")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    args = parser.parse_args()
    if args.launches < 2:
        parser.error("--launches must be at least 2")
    if not args.folder.is_dir():
        parser.error(f"{args.folder} is not a folder")
    return args


def measure(part: str, args: argparse.Namespace, folder: Path) -> Table:
    chosen = itertools.product(args.modes or product.MODES, args.formats or product.SUFFIXES)
    cells = list(chosen) if args.modes or args.formats else []
    parts: dict[str, Callable[[Path], Table]] = {
        "disk": disk.measure,
        "speed": functools.partial(speed.measure, list(args.workloads), cells, args.launches),
        "whole_program": whole_program.measure,
        "check_speed": functools.partial(check_speed.measure, list(args.check_workloads)),
        "check_memory": check_memory.measure,
        "timeline": timeline.measure,
        "unselected": unselected.measure,
    }
    return parts[part](folder)


def main() -> int:
    args = parse_arguments()
    if not product.WARPLENS.exists():
        sys.exit(f"{product.WARPLENS} is missing; run `make dist`")
    gpu = product.open_gpu()
    if gpu is None:
        sys.exit("the benchmark needs a Hopper GPU, and no GPU was found")
    cores = len(os.sched_getaffinity(0))
    print(f"{gpu}, {cores} host cores, traces in {args.folder}")

    report: dict[str, object] = {"gpu": gpu, "cores": cores, "peer": peer.PROVENANCE}
    failed = False
    with tempfile.TemporaryDirectory(prefix="warplens-bench-", dir=args.folder) as folder:
        os.environ["WARPLENS_CACHE_DIR"] = f"{folder}/cache"
        for part in (part for part in PARTS if part in args.parts):
            table = measure(part, args, Path(folder))
            failed |= bool(table.errors)
            report[part] = {"rows": table.rows, "errors": table.errors}
            if args.json:
                args.json.write_text(json.dumps(report, indent=2) + "\n")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
