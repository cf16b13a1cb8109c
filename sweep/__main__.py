"""Runs the kernels of real libraries natively, under `trace` and under `check`, and compares."""

import argparse
import json
import math
import re
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from bench import product
from sweep import catalog, memory, report
from sweep.keep import Keeper
from sweep.lane import Lane
from sweep.link import Deadline
from sweep.outcome import Outcome
from sweep.reading import Json
from sweep.schedule import Schedule
from sweep.settings import CHECK, NATIVE, TRACE, Settings

BAD_USAGE = 2
_SAVE_EVERY_S = 5.0
# Of --limit-s. The rest is for the last cases to end, and then for the report.
_SHARE_TO_START_CASES, _SHARE_TO_END_CASES = 0.93, 0.98


def positive(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError("must be above 0")
    return float(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python3 -m sweep", description=__doc__)
    add = parser.add_argument
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument("--libraries", nargs="+", choices=catalog.LIBRARIES)
    chosen.add_argument("--modules", nargs="+", metavar="MODULE", help="cases of your own")
    add("--cases", default="", metavar="REGEX", help="searched for in names like ordering/sort.f32")
    add("--ways", nargs="+", choices=(NATIVE, TRACE, CHECK), default=(TRACE, CHECK))
    add("--modes", nargs="+", choices=product.MODES, default=("reg_trace", "mem_value_trace"))
    add("--ctas", default="0-7", metavar="RANGES", help="that write records under trace, or all")
    add("--lanes", type=int, default=memory.default_lanes(), help="cases at a time")
    add("--threads", type=int, default=2, help="that drain records, in each process")
    add("--limit-s", type=positive, default=math.inf, help="for the whole sweep")
    add("--case-limit-s", type=positive, default=60.0, help="for one case in one way")
    add("--device", choices=("cuda", "cpu"), default="cuda", help="cpu is for trying out cases")
    add("--folder", type=Path, default=Path("/var/tmp"), help="for traces, while they are read")
    add("--caches", type=Path, metavar="FOLDER", help="keep compiled and disassembled code here")
    add("--json", type=Path, metavar="FILE", help="also write the report here, as it grows")
    add("--keep", type=Path, metavar="FOLDER", help="save the evidence of each problem here")
    return parser


def save(path: Path, document: Json) -> None:
    partial = path.with_name(f"{path.name}.partial")
    partial.write_text(json.dumps(document) + "\n")
    partial.replace(path)


def sweep(args: argparse.Namespace, scratch: Path, gpu: str | None, started: float) -> Json:
    suites = [catalog.Suite(module, module, module) for module in args.modules or []] or [
        suite for suite in catalog.SUITES if suite.library in (args.libraries or catalog.LIBRARIES)
    ]
    settings = Settings(
        ways=(NATIVE, *(way for way in (TRACE, CHECK) if way in args.ways)),
        modes=",".join(args.modes),
        ctas=args.ctas,
        threads=args.threads,
        case_limit_s=args.case_limit_s,
        device=args.device,
        keeps_evidence=bool(args.keep),
        caches=(args.caches or scratch / "caches").absolute(),
    )
    last_start = Deadline(started + args.limit_s * _SHARE_TO_START_CASES)
    end = Deadline(started + args.limit_s * _SHARE_TO_END_CASES)
    schedule = Schedule(suites, re.compile(args.cases), last_start)
    keeper = Keeper(args.keep) if args.keep else None
    outcomes: list[Outcome] = []

    def stop(*_: object) -> None:
        last_start.at = end.at = 0

    def so_far(ended: bool) -> Json:
        run = {"gpu": gpu, "ways": settings.ways, "modes": args.modes, "ctas": args.ctas}
        run |= {"seconds": round(time.monotonic() - started, 1), "ended": ended}
        document = report.build(list(outcomes), run | {"not_reached": schedule.not_reached()})
        if args.json:
            save(args.json, document)
        return document

    so_far(ended=False)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    lanes = [
        Lane(scratch / str(n), settings, end, keeper, outcomes.append) for n in range(args.lanes)
    ]
    with ThreadPoolExecutor(len(lanes)) as pool:
        running = [pool.submit(schedule.drive, lane) for lane in lanes]
        try:
            # Dozens of processes can be slow to let go of the GPU. The report does not wait.
            while (left_s := started + args.limit_s - time.monotonic()) > 0:
                if not wait(running, min(left_s, _SAVE_EVERY_S)).not_done:
                    break
                now = so_far(ended=False)
                counts = f"{now['total']['cases']} cases, {now['total']['kernels']} kernels"
                print(f"{now['seconds']:.0f} s: {counts}", file=sys.stderr, flush=True)
        finally:
            stop()
        document = so_far(ended=all(lane.done() and not lane.exception() for lane in running))
        print(report.as_text(document), flush=True)
    for future in running:
        future.result()
    return document


def main() -> int:
    started = time.monotonic()
    parser = make_parser()
    args = parser.parse_args()
    if min(args.lanes, args.threads) < 1:
        parser.error("--lanes and --threads must be at least 1")
    if not args.folder.is_dir():
        parser.error(f"{args.folder} is not a folder")
    try:
        re.compile(args.cases)
    except re.error as error:
        parser.error(f"--cases is no regular expression: {error}")
    if set(args.ways) != {NATIVE} and not product.WARPLENS.exists():
        parser.error(f"{product.WARPLENS} is missing; run `make dist`")
    gpu = product.open_gpu() if args.device == "cuda" else None
    if args.device == "cuda" and gpu is None:
        parser.error("no GPU was found; `--device cpu --ways native` tries out the cases")
    try:
        with tempfile.TemporaryDirectory(
            prefix="warplens-sweep-", dir=args.folder, ignore_cleanup_errors=True
        ) as scratch:
            status: int = sweep(args, Path(scratch).absolute(), gpu, started)["status"]
    except OSError as error:
        print(f"Error: {error}", file=sys.stderr)
        return BAD_USAGE
    return status


if __name__ == "__main__":
    sys.exit(main())
