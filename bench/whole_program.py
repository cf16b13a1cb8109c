"""A short PyTorch step from its first launch, where finding and rewriting kernels dominate."""

import re
import shutil
from pathlib import Path

from bench import peer, product
from bench.measurement import Column, MeasurementError, Table, checked
from bench.process import run
from bench.runner import Runner
from bench.subjects import WORKLOADS

COLUMNS = [
    Column("setting", "setting".ljust(21)),
    Column("ms", "ms", ".0f"),
    Column("peak_mib", "peak MiB", ".0f"),
    Column("peer_ms", "peer ms", ".0f"),
]


def measure(folder: Path, runner: Runner) -> Table:
    native = [product.PYTHON, str(product.WORKLOADS / "torch_mix.py")]
    traces = folder / "mix"
    traced = product.trace_command(native, "reg_trace", "ndjson", traces)
    commands = {
        "native": native,
        "nothing selected": product.idle_trace_command(native, traces),
        "reg_trace, cold cache": traced,
        "reg_trace, warm cache": traced,
    }
    table = Table(f"torch_mix.py, one run each\npeer: {peer.PROVENANCE}", COLUMNS)
    try:
        runner.prime([WORKLOADS["torch_mix"]])
    except MeasurementError as error:
        table.add_error(error)
    for setting, command in commands.items():
        try:
            finished = checked(run(command, {"WARPLENS_CACHE_DIR": str(folder / "mix-cache")}))
        except MeasurementError as error:
            table.add_error(error)
            continue
        finally:
            shutil.rmtree(traces, ignore_errors=True)
        (total_ms,) = re.findall(r"total_ms=([\d.]+)", finished.output)
        table.add(
            {
                "setting": setting,
                "ms": float(total_ms),
                "peak_mib": finished.peak_bytes / (1 << 20),
                "peer_ms": peer.TORCH_MIX_MS.get(setting),
            }
        )
    return table
