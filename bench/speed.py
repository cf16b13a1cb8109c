"""How fast each mode and format traces the single-kernel workloads, in records per second."""

import json
import shutil
import statistics
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench import disk, peer, product, trace_sizes
from bench.figures import cells, median_of
from bench.measurement import Column, MeasurementError, Row, Table, checked, step_times_ms
from bench.process import Finished, run
from bench.runner import Plan
from bench.trace_sizes import SHORTEST_MS, Workload

MIB = 1 << 20
PEER_LAUNCHES = 3
TIMES_AS_FAST = {"ndjson": 10, "wlt": 100}
SHARE_OF_DISK = 0.8

TITLE = f"""One launch, until its file is written: median (fastest to slowest, samples)
The targets, on launches of {SHORTEST_MS} ms or more: ndjson {TIMES_AS_FAST["ndjson"]} times the \
peer's records per second or {SHARE_OF_DISK:.0%} of the disk, wlt {TIMES_AS_FAST["wlt"]} times"""

COLUMNS = [
    Column("workload", "workload".ljust(13)),
    Column("mode", "mode".ljust(15)),
    Column("format", "format"),
    Column("size", "size".rjust(9), "d"),
    Column("ms", "ms".rjust(30), ".2f", spread=True),
    Column("slowdown", "slowdown", ".0f"),
    Column("million_records_per_s", "Mrec/s", ".1f"),
    Column("times_as_fast_as_peer", "x peer", ".1f"),
    Column("megabytes_per_s", "MB/s", ".0f"),
    Column("disk_megabytes_per_s", "disk MB/s", ".0f"),
    Column("share_of_disk", "of disk", ".0%"),
    Column("bytes_per_record", "B/record", ".1f"),
    Column("peak_mib", "peak MiB", ".0f"),
    Column("size_to_level_9", "size/lvl9", ".2f"),
    Column("verdict", "verdict"),
]


@dataclass(frozen=True)
class Launches:
    """Those of one process after its first, which also loads and rewrites the kernel."""

    finished: Finished
    size: int
    traces: Sequence[Path] = ()
    records: float = 0
    file_bytes: float = 0

    @property
    def times_ms(self) -> list[float]:
        return step_times_ms(self.finished.output)[1:]

    @property
    def ms(self) -> float:
        return statistics.median(self.times_ms)

    def row(self) -> Row:
        return {
            "size": self.size,
            **cells("ms", median_of(self.times_ms)),
            "first_ms": step_times_ms(self.finished.output)[0],
            "peak_mib": self.finished.peak_bytes / MIB,
        }


def default_cells(workload: str) -> list[tuple[str, str]]:
    """Every mode and format, but less zstd for a workload that takes seconds to start."""
    every = [(mode, trace_format) for mode in product.MODES for trace_format in product.SUFFIXES]
    if workload != "triton_matmul":
        return every
    return [cell for cell in every if cell[1] != "zstd" or cell in peer.LAUNCH_MS]


def record_count(trace: Path) -> int:
    # A manifest saves reading hundreds of megabytes.
    manifest = trace.with_name(trace.name + ".manifest.json")
    told = json.loads(manifest.read_text()) if manifest.exists() else vars(product.summarise(trace))
    if told["state"] != "complete" or told["records"] == 0:
        raise MeasurementError(f"{trace.name} is {told['state']}: {told['reason']}")
    return int(told["records"])


def later_traces(folder: Path, launches: int) -> list[Path]:
    traces = product.trace_files(folder)
    if len(traces) != launches:
        raise MeasurementError(f"{launches} launches left {len(traces)} traces")
    return [trace for trace in traces if "_iter0_" not in trace.name]


def size_to_level_9(trace: Path) -> float:
    plain = trace.with_name("plain.ndjson")
    checked(run([product.WARPLENS, "convert", trace, plain]))
    # Apart, because the peak memory of later children would start from this work's.
    with ProcessPoolExecutor(1) as apart:
        return trace.stat().st_size / apart.submit(peer.compressed_bytes, plain).result()


def verdict(trace_format: str, ms: float, times_as_fast: float, share_of_disk: float) -> str:
    if ms < SHORTEST_MS:
        return f"open: UNDER {SHORTEST_MS} ms"
    if trace_format not in TIMES_AS_FAST:
        return ""
    if times_as_fast >= TIMES_AS_FAST[trace_format]:
        return "met"
    return "met: disk" if trace_format == "ndjson" and share_of_disk >= SHARE_OF_DISK else "missed"


class Meter:
    def __init__(self, launches: int, plan: Plan, cutracer: Path | None, folder: Path) -> None:
        self._launches = launches
        self._plan = plan
        self._cutracer = cutracer
        self._folder = folder / "speed"
        self._peer_rates: dict[tuple[str, str, str], float] = {}
        source = f"{cutracer}, in this run" if cutracer else peer.PROVENANCE
        self._table = Table(f"{TITLE}\npeer: {source}", COLUMNS)

    def add_cell(self, workload: Workload, mode: str, trace_format: str) -> None:
        try:
            self._table.add(self._row(workload, mode, trace_format))
        except (MeasurementError, ValueError) as error:
            self._table.add_error(error)
        finally:
            self._clear()

    def _row(self, workload: Workload, mode: str, trace_format: str) -> Row:
        peer_rate = self._peer_rate(workload, mode, "zstd" if trace_format == "zstd" else "ndjson")
        # The disk's speed varies, so it is taken just before and just after the launches.
        disk_before = self._disk_mb_per_s() if trace_format == "ndjson" else None
        traced = self._trace_long_enough(workload, mode, trace_format)
        disk_mb_per_s = (disk_before + self._disk_mb_per_s()) / 2 if disk_before else None
        rate = traced.records / traced.ms * 1e3
        mb_per_s = traced.file_bytes / traced.ms / 1e3
        share = mb_per_s / disk_mb_per_s if disk_mb_per_s else None
        times_as_fast = rate / peer_rate if peer_rate else None
        native_ms = self._native_ms(workload, traced.size)
        has_level_9 = trace_format == "zstd" and (mode, trace_format) in peer.LAUNCH_MS
        return {
            "workload": workload.name,
            "mode": mode,
            "format": trace_format,
            **traced.row(),
            "native_ms": native_ms,
            "slowdown": traced.ms / native_ms if native_ms else None,
            "records": traced.records,
            "million_records_per_s": rate / 1e6,
            "bytes_per_record": traced.file_bytes / traced.records,
            "megabytes_per_s": mb_per_s,
            "disk_megabytes_per_s": disk_mb_per_s,
            "share_of_disk": share,
            "peer_records_per_s": peer_rate,
            "peer_ms": traced.records / peer_rate * 1e3 if peer_rate else None,
            "times_as_fast_as_peer": times_as_fast,
            "size_to_level_9": size_to_level_9(traced.traces[-1]) if has_level_9 else None,
            "verdict": verdict(trace_format, traced.ms, times_as_fast or 0, share or 0),
        }

    def _trace_long_enough(self, workload: Workload, mode: str, trace_format: str) -> Launches:
        traced = self._trace(workload, mode, trace_format, workload.first_size(mode, trace_format))
        known = peer.SIZES[workload.name], peer.records(workload.name, mode)
        for _ in range(trace_sizes.ENLARGEMENTS):
            size = workload.next_size(
                traced.size, traced.ms, traced.records, traced.file_bytes, known
            )
            if traced.ms >= SHORTEST_MS or size <= traced.size:
                break
            known = traced.size, traced.records
            traced = self._trace(workload, mode, trace_format, size)
        return traced

    def _trace(self, workload: Workload, mode: str, trace_format: str, size: int) -> Launches:
        self._clear()
        program = workload.command(size, self._launches)
        command = product.trace_command(program, mode, trace_format, self._folder)
        env = {"WARPLENS_TRACE_SIZE_LIMIT_MB": str(trace_sizes.LARGEST_FILE_BYTES // MIB)}
        finished = checked(run(command, env, self._plan.limit_of(workload.name, "trace")))
        traces = later_traces(self._folder, self._launches)
        records = statistics.mean(map(record_count, traces))
        file_bytes = statistics.mean(trace.stat().st_size for trace in traces)
        return Launches(finished, size, traces, records, file_bytes)

    def _disk_mb_per_s(self) -> float:
        self._clear()
        return disk.best_megabytes_per_s(self._folder.parent, self._launches)

    def _native_ms(self, workload: Workload, size: int) -> float | None:
        if self._plan.repeats_of(workload.name, "native") == 0:
            return None
        limit_s = self._plan.limit_of(workload.name, "native")
        finished = checked(run(workload.command(size, self._launches), limit_s=limit_s))
        return Launches(finished, size).ms

    def _peer_rate(self, workload: Workload, mode: str, trace_format: str) -> float | None:
        """Records per second. CUTracer runs at the sizes of its stored figures."""
        stored = peer.THOUSAND_RECORDS_PER_S.get((mode, trace_format))
        if stored is None:
            return None
        if self._cutracer is None:
            return stored[workload.name] * 1e3
        key = (workload.name, mode, trace_format)
        if key not in self._peer_rates:
            size = peer.SIZES[workload.name]
            env = peer.environment(self._cutracer, mode, trace_format, self._folder)
            limit_s = self._plan.limit_of(workload.name, "trace")
            finished = checked(run(workload.command(size, PEER_LAUNCHES), env, limit_s))
            traces = later_traces(self._folder, PEER_LAUNCHES)
            records = statistics.mean(product.summarise(trace).records for trace in traces)
            if records == 0:
                raise MeasurementError(f"CUTracer recorded nothing in {workload.name}")
            self._peer_rates[key] = records / Launches(finished, size).ms * 1e3
        return self._peer_rates[key]

    def _clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def measure(workloads: Sequence[str], chosen: Sequence[tuple[str, str]], meter: Meter) -> None:
    """Measures the `chosen` modes and formats, or each workload's default ones if none are."""
    for name in workloads:
        for mode, trace_format in chosen or default_cells(name):
            meter.add_cell(trace_sizes.WORKLOADS[name], mode, trace_format)
