"""How much the probes of `-a timeline` stretch a kernel."""

import json
import re
import shutil
from pathlib import Path

from bench import product
from bench.measurement import Column, MeasurementError, Table, checked
from bench.process import Command, run

LAUNCHES = 5
WORKLOADS: dict[str, tuple[str, Command]] = {
    "tiled_sgemm 1024": ("sgemm", [product.PROGRAMS / "tiled_sgemm", 1024, LAUNCHES]),
    "triton_matmul 4096": (
        "matmul_tma",
        [product.PYTHON, product.WORKLOADS / "triton_matmul.py", 4096, LAUNCHES],
    ),
}
COLUMNS = [
    Column("workload", "workload".ljust(18)),
    Column("native_ms", "native ms", ".3f"),
    Column("timeline_ms", "timeline ms", ".3f"),
    Column("stretch", "stretch", ".1f"),
    Column("records", "records", ",d"),
]


def span_ms(exported: Path) -> float:
    """From the first warp's start to the last one's exit."""
    with exported.open() as lines:
        lives = [json.loads(line.rstrip(",\n")) for line in lines if '"cat":"warp"' in line]
    return (
        float(max(life["ts"] + life["dur"] for life in lives) - min(life["ts"] for life in lives))
        / 1000
    )


def measure(folder: Path) -> Table:
    table = Table("A kernel's length on its timeline, beside a native launch", COLUMNS)
    traces, exported = folder / "timeline", folder / "timeline/exported.json"
    for workload, (kernel, command) in WORKLOADS.items():
        choice: Command = ["-k", kernel, "--launch-skip", LAUNCHES - 1, "--trace-format", "wlt"]
        try:
            native = checked(run(command)).output
            checked(
                run(
                    [
                        product.WARPLENS,
                        "trace",
                        "-a",
                        "timeline",
                        *choice,
                        "-o",
                        traces,
                        "--",
                        *command,
                    ]
                )
            )
            (trace,) = product.trace_files(traces)
            checked(run([product.WARPLENS, "export", "-o", exported, trace]))
        except (MeasurementError, ValueError) as error:
            table.add_error(error)
            continue
        native_ms = min(map(float, re.findall(r"TIME ms=(\S+)", native)))
        timeline_ms = span_ms(exported)
        table.add(
            {
                "workload": workload,
                "native_ms": native_ms,
                "timeline_ms": timeline_ms,
                "stretch": timeline_ms / native_ms,
                "records": product.summarise(trace).records,
            }
        )
        shutil.rmtree(traces)
    return table
