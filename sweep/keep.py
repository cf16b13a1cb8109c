"""Chooses what it takes to study a problem with no GPU."""

import contextlib
import hashlib
import json
import lzma
import re
import threading
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from bench import product
from sweep import reading
from sweep.archives import Archives
from sweep.outcome import Outcome, argument_for
from sweep.settings import CHECK, TRACE, Files


@dataclass(frozen=True)
class _Budget:
    trace_bytes: int
    cubin_bytes: int  # Once compressed.
    spare: float  # See Archives.add.


# A race trace holds the kernel's SASS, so only a fault of the rewriter needs the cubin much.
_FOR_FINDING = _Budget(trace_bytes=1 << 20, cubin_bytes=256 << 10, spare=0.8)
_FOR_FAILURE = _Budget(trace_bytes=512 << 10, cubin_bytes=3 << 20, spare=0.2)
_CUBIN_READ_BYTES = 64 << 20
_LOG_BYTES = 64 << 10
_RESULTS_BYTES = 512 << 10
_UNREADABLE_BYTES = 2 << 20
_MOST_FINDINGS = 40
_MOST_SUSPECTS = 5
# Instances of one template tend to share their problem.
_EXAMPLES_PER_FAMILY = 2
_KERNEL_PROBLEMS = ("unchecked", "fallback", "damaged")
_CASE_FAILURES = ("crash", "timeout", "changed")
_LOGGED = (*_CASE_FAILURES, "damaged", "skipped", "not loaded", "cut off")


def _file_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.]+", "_", text)[:64] or "kernel"


def _family(kernel: str) -> str:
    name = re.split(r"[<(]", kernel.replace("(anonymous namespace)::", "").removeprefix("void "))[0]
    return _file_name(name.rpartition("::")[2])


def _launches(files: Files | None) -> list[reading.Json]:
    found: list[reading.Json] = []
    with contextlib.suppress(reading.UnreadableError):  # Reported already.
        if files:
            found = reading.launches(files.traces, skip_unreadable=True)
    return found


def _suspects(launches: list[reading.Json]) -> list[str]:
    """The kernels that did not end, and then the latest."""
    ranked = sorted(launches, key=lambda one: (one["state"] == "complete", -one["grid_launch_id"]))
    return list(dict.fromkeys(launch["unmangled_name"] for launch in ranked))[:_MOST_SUSPECTS]


def _example(launches: list[reading.Json], kernel: str, ids: set[int]) -> Path | None:
    """The trace of one of those launches, or else an incomplete one, or else the smallest."""
    ranked = sorted(
        (one["grid_launch_id"] not in ids, one["state"] == "complete", one["bytes"], one["path"])
        for one in launches
        if one["unmangled_name"] == kernel
    )
    return Path(ranked[0][-1]) if ranked else None


class Keeper:
    def __init__(self, folder: Path) -> None:
        self._archives = Archives(folder)
        self._counts: Counter[tuple[object, str]] = Counter()
        self._kernels: set[tuple[str, bool]] = set()
        self._lock = threading.Lock()

    def keep(self, outcome: Outcome, files: Mapping[str, Files]) -> None:
        kinds = {event.kind for event in outcome.events}
        if kinds.intersection(_LOGGED):
            self._keep_case(outcome, files)
        failed = bool(kinds.intersection(_CASE_FAILURES))
        findings = [finding for finding in outcome.findings if not argument_for(finding)]
        # For each kernel, whether warplens failed at it.
        kernels = {finding["kernel"]: False for finding in findings}
        for event in outcome.events:
            if event.kernel and event.kind in _KERNEL_PROBLEMS:
                kernels[event.kernel] = kernels.get(event.kernel) or event.kind != "unchecked"
        if not failed and self._kernels.issuperset(kernels.items()):
            return
        launches = {way: _launches(files.get(way)) for way in (TRACE, CHECK)}
        for way in {event.way for event in outcome.events if event.kind in _CASE_FAILURES}:
            kernels |= dict.fromkeys(_suspects(launches.get(way, [])), True)
        for kernel, is_failure in kernels.items():
            with self._lock:
                if (kernel, is_failure) in self._kernels:
                    continue
                self._kernels.add((kernel, is_failure))
            own = [finding for finding in findings if finding["kernel"] == kernel]
            report = {
                "case": outcome.case,
                "kernel": kernel,
                "findings": own[:_MOST_FINDINGS],
                "unchecked": [],
                "events": [asdict(e) for e in set(outcome.events) if e.kernel in (kernel, "")],
            }
            ids = {finding["launch_id"] for finding in own}
            sources = {"race.wlt": _example(launches[CHECK], kernel, ids)}
            if is_failure:
                sources["trace.wlt"] = _example(launches[TRACE], kernel, set())
            cubin = _cubin(files.get(TRACE), outcome, kernel)
            self._keep_kernel(report, sources, cubin, _FOR_FAILURE if is_failure else _FOR_FINDING)

    def _number(self, series: object, name: str) -> int:
        with self._lock:
            self._counts[series, name] += 1
            return self._counts[series, name]

    def _keep_case(self, outcome: Outcome, files: Mapping[str, Files]) -> None:
        name = _file_name(outcome.case)
        folder = f"cases/{name}-{self._number('case', name)}"
        report = {
            "case": outcome.case,
            "seconds": outcome.seconds,
            "events": [asdict(event) for event in dict.fromkeys(outcome.events)],
            "kernels": sorted({kernel.name for kernel in outcome.kernels}),
        }
        self._archives.add(f"{folder}/report.json", json.dumps(report, indent=1).encode())
        for way in {event.way for event in outcome.events if event.kind in _LOGGED} & set(files):
            main_logs = files[way].traces.glob("cutracer_main_*.log")
            logs = {f"{way}.log": files[way].log, **{f"{way}-main.log": p for p in main_logs}}
            for name, path in logs.items():
                self._archives.add(f"{folder}/{name}", path.read_bytes()[-_LOG_BYTES:], 0.05)
        if TRACE in files and any(e.kind == "damaged" and not e.kernel for e in outcome.events):
            readable = {Path(launch["path"]) for launch in _launches(files[TRACE])}
            for path in sorted(set(product.trace_files(files[TRACE].traces)) - readable)[:1]:
                data = path.read_bytes()[:_UNREADABLE_BYTES]
                self._archives.add(f"{folder}/unreadable.wlt", data, _FOR_FAILURE.spare)
        for way, own in files.items() if outcome.verdict == "changed" else []:
            if own.arrays.exists() and own.arrays.stat().st_size <= _RESULTS_BYTES:
                data = own.arrays.read_bytes()
                self._archives.add(f"{folder}/{way}.pickle", data, _FOR_FAILURE.spare)

    def _keep_kernel(
        self,
        report: reading.Json,
        traces: Mapping[str, Path | None],
        cubin: Path | None,
        budget: _Budget,
    ) -> None:
        family = _family(report["kernel"])
        folder = f"kernels/{family}-{self._number('folder', family)}"
        if self._number(budget, family) <= _EXAMPLES_PER_FAMILY:
            for name, path in traces.items():
                if path:  # The start of a trace can be read, and has the SASS.
                    with path.open("rb") as file:
                        start = file.read(budget.trace_bytes)
                    self._archives.add(f"{folder}/{name}", start, budget.spare)
            report["cubin"] = cubin and self._keep_cubin(cubin, budget)
        self._archives.add(f"{folder}/report.json", json.dumps(report, indent=1).encode())

    def _keep_cubin(self, path: Path, budget: _Budget) -> str | None:
        """Its name in the archives. The kernels of a library's module share one."""
        if path.stat().st_size > min(_CUBIN_READ_BYTES, budget.cubin_bytes * 32):
            return None
        code = path.read_bytes()
        name = f"cubins/{hashlib.sha256(code).hexdigest()[:16]}.cubin.xz"
        if name not in self._archives:
            packed = lzma.compress(code, preset=1)
            if len(packed) <= budget.cubin_bytes:
                self._archives.add(name, packed, budget.spare)
        return name if name in self._archives else None


def _cubin(files: Files | None, outcome: Outcome, kernel: str) -> Path | None:
    for checksum in (each.checksum for each in outcome.kernels if each.name == kernel):
        for path in files.traces.glob(f"kernel_{checksum}_*.cubin") if files else []:
            return path
    return None
