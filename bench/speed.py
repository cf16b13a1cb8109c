"""How fast each mode and format traces the single-kernel workloads."""

import json
import re
import shutil
import statistics
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from bench import peer, product
from bench.measurement import Column, MeasurementError, Row, Table, checked
from bench.process import Command, Finished, run

# At the sizes of the peer's figures. Each takes the number of launches as its next argument.
WORKLOADS: dict[str, Command] = {
    "vecadd": [product.PROGRAMS / "vecadd", 1 << 20, 256],
    "tiled_sgemm": [product.PROGRAMS / "tiled_sgemm", 192],
    "triton_matmul": [product.PYTHON, product.WORKLOADS / "triton_matmul.py", 768],
}

MIB = 1 << 20

COLUMNS = [
    Column("workload", "workload".ljust(13)),
    Column("mode", "mode".ljust(15)),
    Column("format", "format"),
    Column("ms", "ms", ".3f"),
    Column("first_ms", "first ms", ".0f"),
    Column("slowdown", "slowdown", ".0f"),
    Column("million_records_per_s", "Mrec/s", ".1f"),
    Column("bytes_per_record", "B/record", ".1f"),
    Column("peak_mib", "peak MiB", ".0f"),
    Column("peer_ms", "peer ms", ".0f"),
    Column("times_as_fast_as_peer", "x peer", ".1f"),
    Column("size_to_level_9", "size/lvl9", ".2f"),
]


def default_cells(workload: str) -> list[tuple[str, str]]:
    """Every mode and format, but fewer for a workload that takes seconds to start."""
    cells = [(mode, trace_format) for mode in product.MODES for trace_format in product.SUFFIXES]
    if WORKLOADS[workload][0] != product.PYTHON:
        return cells
    return [cell for cell in cells if cell in peer.LAUNCH_MS or cell[0] == "reg_trace"]


def timing(finished: Finished) -> dict[str, float]:
    """`ms` leaves out the first launch, which also loads and rewrites the kernel."""
    first, *later = map(float, re.findall(r"TIME ms=([\d.]+)", finished.output))
    return {
        "ms": statistics.median(later),
        "fastest_ms": min(later),
        "slowest_ms": max(later),
        "first_ms": first,
        "peak_mib": finished.peak_bytes / MIB,
    }


def record_count(trace: Path) -> int:
    # A manifest saves reading hundreds of megabytes.
    manifest = trace.with_name(trace.name + ".manifest.json")
    told = json.loads(manifest.read_text()) if manifest.exists() else vars(product.summarise(trace))
    if told["state"] != "complete" or told["records"] == 0:
        raise MeasurementError(f"{trace.name} is {told['state']}: {told['reason']}")
    return int(told["records"])


def size_to_level_9(trace: Path) -> float:
    plain = trace.with_name("plain.ndjson")
    checked(run([product.WARPLENS, "convert", trace, plain]))
    # Apart, because the peak memory of later children would start from this work's.
    with ProcessPoolExecutor(1) as apart:
        return trace.stat().st_size / apart.submit(peer.compressed_bytes, plain).result()


def measure_traced(
    workload: str, mode: str, trace_format: str, launches: int, native_ms: float, folder: Path
) -> Row:
    command = product.trace_command([*WORKLOADS[workload], launches], mode, trace_format, folder)
    times = timing(checked(run(command)))
    traces = product.trace_files(folder)
    if len(traces) != launches:
        raise MeasurementError(f"{workload} left {len(traces)} traces of {launches} launches")
    later = [trace for trace in traces if "_iter0_" not in trace.name]
    records = statistics.mean(map(record_count, later))
    peer_ms = peer.LAUNCH_MS.get((mode, trace_format), {}).get(workload)
    return {
        "workload": workload,
        "mode": mode,
        "format": trace_format,
        **times,
        "slowdown": times["ms"] / native_ms,
        "records": records,
        "million_records_per_s": records / times["ms"] / 1e3,
        "bytes_per_record": statistics.mean(trace.stat().st_size for trace in later) / records,
        "peer_ms": peer_ms,
        "times_as_fast_as_peer": peer_ms / times["ms"] if peer_ms else None,
        "size_to_level_9": size_to_level_9(later[-1])
        if peer_ms and trace_format == "zstd"
        else None,
    }


def measure(
    workloads: Sequence[str], cells: Sequence[tuple[str, str]], launches: int, folder: Path
) -> Table:
    """Measures `cells`, or each workload's default ones if there are none."""
    title = f"One launch, until its file is written: median of {launches - 1} after the first"
    table = Table(f"{title}\npeer: {peer.PROVENANCE}", COLUMNS)
    for workload in workloads:
        try:
            native = timing(checked(run([*WORKLOADS[workload], launches])))
        except MeasurementError as error:
            table.add_error(error)
            continue
        table.add({"workload": workload, "mode": "native", **native})
        for cell in cells or default_cells(workload):
            try:
                table.add(measure_traced(workload, *cell, launches, native["ms"], folder / "speed"))
            except MeasurementError as error:
                table.add_error(error)
            finally:
                shutil.rmtree(folder / "speed", ignore_errors=True)
    return table
