"""Runs programs under warplens and reads back what it wrote."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bench import process, product

LOG_LINES = 6
ALL_MODES = ",".join(product.MODES)
MODE_SETS = {**{mode: mode for mode in product.MODES}, "all_modes": ALL_MODES}


def program(name, *arguments):
    return [product.PROGRAMS / name, *arguments]


def facts(output):
    """The numbers that a program reported as `FACT name 0x...`."""
    return {name: int(value, 0) for name, value in re.findall(r"FACT (\S+) (\S+)", output)}


def active_lanes(record):
    mask = int(record["active_mask"], 16)
    return [lane for lane in range(32) if mask >> lane & 1]


def opcode(sass):
    return re.sub(r"^@\S+\s+", "", sass).split()[0].rstrip(";")


def by_active_lane(record, key):
    """A memory record's `addrs` or `values` by lane. Inactive lanes must hold zero."""
    column = record[key]
    active = {lane: column[lane] for lane in active_lanes(record)}
    stray = [lane for lane in range(32) if lane not in active and not _is_zero(column[lane])]
    assert not stray, f"{key} of inactive lanes in {record}"
    return active


def _is_zero(value):
    return not any(value) if isinstance(value, list) else value == 0


class Trace:
    """One launch's file. `metadata` and `records` need NDJSON."""

    def __init__(self, path):
        self.path = path

    @cached_property
    def summary(self):
        return product.summarise(self.path)

    @cached_property
    def metadata(self):
        with self.path.open() as lines:
            return json.loads(next(lines))

    @cached_property
    def sass(self):
        table = self.metadata["instructions"]
        return [table[str(index)]["sass"] for index in range(len(table))]

    def records(self, kind, opcodes=""):
        """The records of one type whose opcode starts with a match of `opcodes`."""
        wanted = {index for index, sass in enumerate(self.sass) if re.match(opcodes, opcode(sass))}
        with self.path.open() as lines:
            of_kind = (json.loads(line) for line in lines if f'"type":"{kind}"' in line)
            return [record for record in of_kind if record["opcode_id"] in wanted]

    def executed_sass(self):
        indices = set(re.findall(rb'"opcode_id":(\d+)', self.path.read_bytes()))
        return {self.sass[int(index)] for index in indices}

    def assert_complete(self):
        assert self.summary.state == "complete", f"{self.path.name}: {self.summary.reason}"
        assert self.summary.records > 0, self.path.name


@dataclass
class TracedRun:
    output: str
    traces: list[Trace]

    def assert_complete(self):
        assert self.traces, "no trace was written"
        for trace in self.traces:
            trace.assert_complete()

    def of_kernel(self, name):
        """The only trace of the kernel whose name contains `name`."""
        (trace,) = [trace for trace in self.traces if name in trace.summary.kernel]
        return trace


def succeeded(finished):
    """Prints the run, which pytest shows if the test fails, and returns its output."""
    print(finished.describe())
    status = "timed out" if finished.timed_out else finished.status
    assert status == 0, " ".join(finished.output.splitlines()[-1:])[:200]
    return finished.output


class Tracer:
    def __init__(self, folder: Path, cache: str):
        self.folder = folder
        self._cache = cache
        self._runs = 0

    def native(self, command, env=None):
        return succeeded(process.run(command, env))

    def start(self, command, modes, folder, trace_format="ndjson", filters="", env=None, **limit):
        traced = product.trace_command(command, modes, trace_format, folder, filters)
        quiet = {"WARPLENS_CACHE_DIR": self._cache, "WARPLENS_MIRROR_LOG": "off"}
        return process.Running(traced, {**quiet, **(env or {})}, **limit)

    def trace(self, command, modes, **options):
        """Runs a program that has to succeed."""
        self._runs += 1
        folder = self.folder / f"run{self._runs}"
        finished = self.start(command, modes, folder, **options).finish()
        for log in folder.glob("*.log"):
            print("\n  ".join([log.name, *log.read_text().splitlines()[-LOG_LINES:]]))
        return TracedRun(succeeded(finished), [Trace(path) for path in product.trace_files(folder)])
