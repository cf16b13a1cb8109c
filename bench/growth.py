"""How time and memory grow when a workload has about ten times the work."""

import dataclasses
from collections.abc import Sequence

from bench.figures import cells, ratio
from bench.measurement import Column, MeasurementError, Row, Table
from bench.runner import Runner
from bench.runs import Runs
from bench.subjects import Setting, Workload

DEFAULT_WORKLOADS = ["vecadd", "tiled_sgemm_1024", "gemm", "training_step"]

COLUMNS = [
    Column("workload", "workload".ljust(18)),
    Column("setting", "setting".ljust(24)),
    Column("work_times", "work x", ".1f"),
    Column("small_ms", "small ms".rjust(10), ".3f"),
    Column("large_ms", "large ms".rjust(10), ".3f"),
    Column("ms_times", "steady x", ".1f"),
    Column("process_s_times", "process x", ".1f"),
    Column("small_peak_mib", "small MiB", ".0f"),
    Column("large_peak_mib", "large MiB", ".0f"),
    Column("peak_mib_times", "memory x", ".2f"),
    Column("flags", "flags"),
]


def at_both_sizes(workload: Workload) -> list[Workload]:
    return [dataclasses.replace(workload, size=size) for size in workload.growth_sizes]


def row_of(workload: Workload, setting: Setting, small: Runs, large: Runs) -> Row:
    small_size, large_size = workload.growth_sizes
    row: Row = {
        "workload": workload.name,
        "setting": setting.label,
        "small_size": small_size,
        "large_size": large_size,
        "work_times": (large_size / small_size) ** workload.work_power,
        "flags": "; ".join(dict.fromkeys(small.flags + large.flags)),
    }
    for key, of_small, of_large in (
        ("ms", small.steady_ms, large.steady_ms),
        ("process_s", small.process_s, large.process_s),
        ("peak_mib", small.peak_mib, large.peak_mib),
    ):
        row |= cells(f"small_{key}", of_small) | cells(f"large_{key}", of_large)
        row |= cells(f"{key}_times", ratio(of_large, of_small))
    return row


def measure(workloads: Sequence[Workload], settings: Sequence[Setting], runner: Runner) -> None:
    table = Table("Growth with the size, in medians; > and < are bounds", COLUMNS)
    try:
        runner.prime([sized for workload in workloads for sized in at_both_sizes(workload)])
    except MeasurementError as error:
        table.add_error(error)
    for workload in workloads:
        for setting in (setting for setting in settings if not setting.cold):
            try:
                small, large = (runner.measure(each, setting) for each in at_both_sizes(workload))
            except MeasurementError as error:
                table.add_error(error)
                continue
            if small and large:
                table.add(row_of(workload, setting, small, large))
