"""What `trace` and `check` with a warm cache add to the start of a PyTorch program.

The program is one step of torch_mix.py. Its first result is that step's, so the figure includes
rewriting and running all of its kernels. The settings take turns, so that drift hits all alike.
"""

from bench.figures import Figure, cells
from bench.measurement import Column, MeasurementError, Row, Table
from bench.runner import Runner
from bench.runs import Runs
from bench.subjects import SETTINGS, TRACE, WORKLOADS, Setting

WORKLOAD = WORKLOADS["torch_mix"]
NATIVE = SETTINGS["native"]
TARGET_S = 1

TITLE = f"""From the start of torch_mix.py: median (fastest to slowest, samples)
The target is under {TARGET_S} s added to the first result"""

COLUMNS = [
    Column("setting", "setting".ljust(28)),
    Column("first_result_s", "first result s".rjust(25), ".2f", spread=True),
    Column("added_first_result_s", "added s", "+.2f"),
    Column("process_s", "process s".rjust(25), ".2f", spread=True),
    Column("added_process_s", "added s", "+.2f"),
    Column("verdict", "verdict"),
    Column("flags", "flags"),
]


def added_s(own: Figure | None, native: Figure | None) -> float | None:
    if own is None or native is None or own.bound or native.bound:
        return None
    return own.value - native.value


def row_of(setting: Setting, runs: Runs, native: Runs) -> Row:
    row: Row = {
        "setting": setting.label,
        **cells("first_result_s", runs.first_result_s),
        **cells("process_s", runs.process_s),
        "flags": "; ".join(runs.flags),
    }
    if setting == NATIVE:
        return row
    added = added_s(runs.first_result_s, native.first_result_s)
    verdict = "open" if added is None or runs.in_doubt else "met" if added < TARGET_S else "missed"
    return row | {
        "added_first_result_s": added,
        "added_process_s": added_s(runs.process_s, native.process_s),
        "verdict": verdict,
    }


def measure(runner: Runner) -> None:
    table = Table(TITLE, COLUMNS)
    repeats = {
        setting: runner.plan.repeats_of(WORKLOAD.name, setting.name)
        for setting in (NATIVE, SETTINGS["all"], TRACE)
    }
    made = {setting: Runs(steps=1, unsteady_steps=0) for setting in repeats}
    try:
        runner.prime([WORKLOAD])
    except MeasurementError as error:
        table.add_error(error)
    for turn in range(max(repeats.values())):
        for setting in [setting for setting in repeats if turn < repeats[setting]]:
            try:
                runner.add_run(made[setting], WORKLOAD, setting)
            except MeasurementError as error:
                table.add_error(error)
                repeats[setting] = 0
    for setting in (setting for setting in repeats if repeats[setting]):
        table.add(row_of(setting, made[setting], made[NATIVE]))
