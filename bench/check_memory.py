"""Whether the memory of `check` grows with the length of a run."""

from pathlib import Path

from bench import product
from bench.measurement import Column, MeasurementError, Table, checked_in_full
from bench.process import run

# The rounds and launches of barrier_loop. The first is what the others are compared with.
LENGTHS = {"1x": (200, 1), "10x, one kernel": (2000, 1), "10x, ten launches": (200, 10)}

COLUMNS = [
    Column("length", "length".ljust(17)),
    Column("process_s", "process s", ".2f"),
    Column("peak_mib", "peak MiB", ".0f"),
]


def measure(folder: Path) -> Table:
    table = Table("Peak memory of the largest process under check, on barrier_loop", COLUMNS)
    env = {"WARPLENS_CACHE_DIR": str(folder / "check-memory-cache")}
    for length, arguments in LENGTHS.items():
        command = product.check_command([product.PROGRAMS / "barrier_loop", *arguments], "all")
        try:
            finished = checked_in_full(run(command, env))
        except MeasurementError as error:
            table.add_error(error)
            continue
        peak_mib = finished.peak_bytes / (1 << 20)
        table.add({"length": length, "process_s": finished.seconds, "peak_mib": peak_mib})
    return table
