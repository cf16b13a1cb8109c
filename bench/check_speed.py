"""How long `check` takes, beside native runs and compute-sanitizer's racecheck in the same run."""

from collections.abc import Sequence

from bench import check_ratios
from bench.figures import cells
from bench.measurement import Column, MeasurementError, Row, Table
from bench.runner import Runner
from bench.runs import Runs
from bench.subjects import Setting, Workload

TITLE = "Race checking: median (fastest to slowest, samples); > is a lower bound"

COLUMNS = [
    Column("workload", "workload".ljust(18)),
    Column("setting", "setting".ljust(24)),
    Column("steps", "steps", "d"),
    Column("ms", "steady ms".rjust(40), ".3f", spread=True),
    Column("first_ms", "first ms", ".0f"),
    Column("process_s", "process s".rjust(27), ".2f", spread=True),
    Column("peak_mib", "peak MiB", ".0f"),
    Column("flags", "flags"),
]


def row_of(workload: Workload, setting: Setting, runs: Runs) -> Row:
    return {
        "workload": workload.name,
        "size": workload.size,
        "setting": setting.label,
        "steps": runs.steps,
        **cells("ms", runs.steady_ms),
        "first_ms": runs.first_ms,
        **cells("process_s", runs.process_s),
        **cells("peak_mib", runs.peak_mib),
        "status": runs.runs[-1].finished.status,
        "flags": "; ".join(runs.flags),
    }


def measure(
    workloads: Sequence[Workload],
    settings: Sequence[Setting],
    together: Sequence[Setting],
    runner: Runner,
) -> None:
    table = Table(TITLE, COLUMNS)
    try:
        runner.prime(workloads)
    except MeasurementError as error:
        table.add_error(error)
    runner.prime_tools(settings)
    results: check_ratios.Results = {workload: {} for workload in workloads}

    def add(workload: Workload, setting: Setting) -> None:
        try:
            runs = runner.measure(workload, setting)
        except MeasurementError as error:
            table.add_error(error)
            results[workload][setting.name] = None
            return
        if runs is not None:
            results[workload][setting.name] = runs
            table.add(row_of(workload, setting, runs))

    for workload in workloads:
        for setting in settings:
            if setting not in together:
                add(workload, setting)
    for setting in together:
        runner.measure_together(workloads, setting)
        for workload in workloads:
            add(workload, setting)
    check_ratios.against_racecheck(results)
    check_ratios.fast_against_native(results)
