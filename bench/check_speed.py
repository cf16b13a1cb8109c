"""How long `check` takes, beside compute-sanitizer's racecheck in the same run."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from bench import product
from bench.measurement import Column, MeasurementError, Row, Table, checked_in_full
from bench.process import Command, Finished, run

WORKLOADS: dict[str, Command] = {
    "vecadd": [product.PROGRAMS / "vecadd", 1 << 20, 256],
    "tiled_sgemm_192": [product.PROGRAMS / "tiled_sgemm", 192],
    "tiled_sgemm_1024": [product.PROGRAMS / "tiled_sgemm", 1024],
    "triton_matmul": [product.PYTHON, product.WORKLOADS / "triton_matmul.py", 768],
    "torch_mix": [product.PYTHON, product.WORKLOADS / "torch_mix.py"],
    "torch_transformer": [product.PYTHON, product.WORKLOADS / "torch_transformer.py"],
}
DEFAULTS = [name for name in WORKLOADS if name != "torch_transformer"]

# Racecheck takes over 20 s for each launch of this one.
ONE_RACECHECK_LAUNCH = "tiled_sgemm_1024"
LIMIT_S = 90

COLUMNS = [
    Column("workload", "workload".ljust(17)),
    Column("setting", "setting".ljust(24)),
    Column("ms", "ms".rjust(10), ".3f"),
    Column("first_ms", "first ms", ".0f"),
    Column("process_s", "process s", ".2f"),
    Column("peak_mib", "peak MiB", ".0f"),
    Column("status", "status", "d"),
]


def timing(finished: Finished) -> Row:
    """`ms` is the last launch, or the whole step of a workload that times no single launch."""
    own = {name: float(ms) for name, ms in re.findall(r" (\w+)_ms=([\d.]+)", finished.output)}
    return {
        "ms": own.get("last", own.get("total")),
        "first_ms": own.get("first"),
        "process_s": finished.seconds,
        "peak_mib": finished.peak_bytes / (1 << 20),
        "status": finished.status,
    }


def settings(workload: str, sanitizer: str | None) -> dict[str, Command]:
    """In the order in which they must run, for the cache to be cold and then warm."""
    native = WORKLOADS[workload]
    commands = {
        "native": native,
        "check shared, cold cache": product.check_command(native, "shared"),
        "check shared, warm cache": product.check_command(native, "shared"),
        "check all, warm cache": product.check_command(native, "all"),
    }
    if sanitizer:
        launches = [1] if workload == ONE_RACECHECK_LAUNCH else []
        commands["racecheck"] = [sanitizer, "--tool", "racecheck", *native, *launches]
    return commands


def measure(workloads: Sequence[str], folder: Path) -> Table:
    table = Table("Race checking, one run each; status 1 means findings", COLUMNS)
    search_path = f"{os.environ.get('PATH', '')}:/usr/local/cuda/bin"
    sanitizer = shutil.which("compute-sanitizer", path=search_path)
    if sanitizer is None:
        table.add_error(MeasurementError("compute-sanitizer is not on PATH or in /usr/local/cuda"))
    for workload in workloads:
        env = {"WARPLENS_CACHE_DIR": str(folder / f"check-cache-{workload}")}
        for setting, command in settings(workload, sanitizer).items():
            try:
                finished = checked_in_full(run(command, env, LIMIT_S))
            except MeasurementError as error:
                table.add_error(error)
                continue
            table.add({"workload": workload, "setting": setting, **timing(finished)})
    return table
