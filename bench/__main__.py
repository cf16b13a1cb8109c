"""Measures warplens on the programs in workloads/. Needs a Hopper GPU and `make dist`."""

import argparse
import functools
import itertools
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from bench import (
    check_memory,
    check_speed,
    disk,
    growth,
    peer,
    product,
    rules,
    runner,
    speed,
    startup,
    subjects,
    timeline,
    trace_sizes,
    unselected,
    whole_program,
)
from bench.measurement import Table, watching_tables

# A child's peak memory starts from its parent's, and the last part makes this process grow.
PARTS = (
    "disk",
    "speed",
    "whole_program",
    "check_speed",
    "growth",
    "startup",
    "check_memory",
    "timeline",
    "unselected",
)

RULES_HELP = """A RULE is N, NAME=N or WORKLOAD:SETTING=N, and the last that applies decides:
--repeats 3 racecheck=1 gemm:all=0. `trace` is a setting too."""


def parse_arguments(words: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python3 -m bench", description=__doc__, epilog=RULES_HELP)

    def add_names(flag: str, names: Collection[str], default: Collection[str], use: str) -> None:
        text = f"{use}: {', '.join(names)}"
        parser.add_argument(
            flag, nargs="+", choices=names, default=list(default), metavar="NAME", help=text
        )

    def add_rules(flag: str, least: int, text: str) -> None:
        known = dict.fromkeys(
            [*subjects.WORKLOADS, *trace_sizes.WORKLOADS, *subjects.SETTINGS, "trace"]
        )
        rule = functools.partial(rules.parse, known=known, least=least)
        parser.add_argument(flag, nargs="+", action="extend", type=rule, metavar="RULE", help=text)

    add_names("--parts", PARTS, PARTS, "what to measure")
    add_names("--workloads", trace_sizes.WORKLOADS, trace_sizes.WORKLOADS, "for speed")
    add_names("--modes", product.MODES, [], "for speed")
    add_names("--formats", product.SUFFIXES, [], "for speed")
    add_names(
        "--check-workloads", subjects.WORKLOADS, subjects.DEFAULT_WORKLOADS, "for check_speed"
    )
    add_names("--growth-workloads", subjects.WORKLOADS, growth.DEFAULT_WORKLOADS, "for growth")
    add_names("--settings", subjects.SETTINGS, subjects.SETTINGS, "for check_speed and growth")
    add_names("--together", subjects.SETTINGS, [], "only the steady state, from one Python process")
    add_rules("--repeats", 0, f"processes for each figure ({runner.REPEATS}); 0 leaves it out")
    add_rules(
        "--steps",
        1,
        f"in each process of check_speed and growth ({runner.STEPS}; "
        f"{runner.SLOW_RACECHECK_STEPS} where racecheck is slow)",
    )
    add_rules("--limit", 1, f"seconds after which a process is stopped ({runner.LIMIT_S})")
    parser.add_argument(
        "--launches", type=int, default=6, help="for speed and disk; the first is reported apart"
    )
    parser.add_argument(
        "--batches",
        type=int,
        default=unselected.BATCHES,
        help=f"for unselected, of {unselected.PROCESSES_PER_SETTING} processes for each setting",
    )
    parser.add_argument("--cutracer", type=Path, metavar="LIBRARY", help="for speed: run it too")
    parser.add_argument(
        "--primed", action="store_true", help="the workloads have run here: skip their untimed run"
    )
    parser.add_argument("--folder", type=Path, default=Path("/var/tmp"), help="on a real disk")
    parser.add_argument("--json", type=Path, metavar="FILE", help="rewritten after every row")
    args = parser.parse_args(words)
    if args.launches < 2:
        parser.error("--launches must be at least 2")
    if args.batches < 1:
        parser.error("--batches must be at least 1")
    for folder in (args.folder, args.json.parent if args.json else Path()):
        if not folder.is_dir():
            parser.error(f"{folder} is not a folder")
    if args.json and args.json.is_dir():
        parser.error(f"{args.json} is a folder; give --json a file")
    if args.cutracer and not args.cutracer.is_file():
        parser.error(f"{args.cutracer} is not a file; give the path of cutracer.so")
    for name in (name for name in args.together if name not in args.settings):
        parser.error(f"--together names {name}, which --settings leaves out")
    return args


def parts_for(args: argparse.Namespace, folder: Path) -> dict[str, Callable[[], object]]:
    plan = runner.Plan(args.repeats or (), args.steps or (), args.limit or (), args.primed)
    shared_runner = runner.Runner(plan, folder)
    disk_table = functools.cache(lambda: disk.measure(folder, args.launches))
    every_cell = itertools.product(args.modes or product.MODES, args.formats or product.SUFFIXES)
    cells = list(every_cell) if args.modes or args.formats else []
    settings = [each for name, each in subjects.SETTINGS.items() if name in args.settings]
    together = [each for each in settings if each.name in args.together]

    def workloads(names: Sequence[str]) -> list[subjects.Workload]:
        return [subjects.WORKLOADS[name] for name in dict.fromkeys(names)]

    def measure_speed() -> None:
        disk_table()  # The rows take their own figure, but scripts expect this table in the JSON.
        meter = speed.Meter(args.launches, plan, args.cutracer, folder)
        speed.measure(args.workloads, cells, meter)

    return {
        "disk": disk_table,
        "speed": measure_speed,
        "whole_program": lambda: whole_program.measure(folder, shared_runner),
        "check_speed": lambda: check_speed.measure(
            workloads(args.check_workloads), settings, together, shared_runner
        ),
        "growth": lambda: growth.measure(workloads(args.growth_workloads), settings, shared_runner),
        "startup": lambda: startup.measure(shared_runner),
        "check_memory": lambda: check_memory.measure(folder),
        "timeline": lambda: timeline.measure(folder),
        "unselected": lambda: unselected.measure(folder, args.batches),
    }


class Report:
    """Every table so far. Its file is replaced whole, so a run that is killed leaves valid JSON."""

    def __init__(self, path: Path | None, heading: dict[str, object]) -> None:
        self._path = path
        self._content = heading
        self.failed = False

    def note(self, part: str, table: Table) -> None:
        self.failed |= bool(table.errors)
        self._content[table.name or part] = {"rows": table.rows, "errors": table.errors}
        if self._path is None:
            return
        text = json.dumps(self._content, indent=2) + "\n"
        if self._path.is_symlink() or (self._path.exists() and not self._path.is_file()):
            self._path.write_text(text)  # Such as /dev/stdout, which must not be replaced.
            return
        partial = self._path.with_name(f"{self._path.name}.{os.getpid()}")
        partial.write_text(text)
        partial.replace(self._path)


def main(words: Sequence[str] | None = None) -> int:
    args = parse_arguments(words)
    if not product.WARPLENS.exists():
        sys.exit(f"{product.WARPLENS} is missing; run `make dist`")
    gpu = product.open_gpu()
    if gpu is None:
        sys.exit("the benchmark needs a Hopper GPU, and no GPU was found")
    cores = len(os.sched_getaffinity(0))
    print(f"{gpu}, {cores} host cores, traces in {args.folder}")

    source = f"{args.cutracer}, in this run" if args.cutracer else peer.PROVENANCE
    report = Report(args.json, {"gpu": gpu, "cores": cores, "peer": source})
    with tempfile.TemporaryDirectory(prefix="warplens-bench-", dir=args.folder) as folder:
        os.environ["WARPLENS_CACHE_DIR"] = f"{folder}/cache"
        parts = parts_for(args, Path(folder).absolute())
        for part in (part for part in PARTS if part in args.parts):
            start = time.monotonic()
            with watching_tables(functools.partial(report.note, part)):
                parts[part]()
            print(f"\n{part} took {time.monotonic() - start:.0f} s", flush=True)
    return 1 if report.failed else 0


if __name__ == "__main__":
    sys.exit(main())
