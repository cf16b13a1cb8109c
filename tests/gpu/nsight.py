"""Reads per-instruction counts from Nsight Compute's source page."""

import csv
from dataclasses import dataclass

WARP_COLUMNS = ("Instructions Executed", "inst_executed")
THREAD_COLUMNS = ("Predicated-On Thread Instructions Executed", "thread_inst_executed_true")


@dataclass(frozen=True)
class Executed:
    sass: str
    warps: int  # Counts executions in which the guard was false in every lane too.
    threads: int  # Counts only lanes whose guard was true.


def parse_source_page(text):
    """The instructions of the first kernel in `ncu --page source --csv`, in address order."""
    rows = iter(csv.reader(text.splitlines()))
    header = next((row for row in rows if "Source" in row and "Address" in row), None)
    if header is None:
        raise ValueError(f"no source table in: {text[:500]}")

    def count(row, names):
        column = next(header.index(name) for name in names if name in header)
        return int(row[column].replace(",", "").strip("- ") or 0)

    instructions = []
    for row in rows:
        if len(row) < len(header) - 1 or not row[header.index("Address")].startswith("0x"):
            break
        sass = row[header.index("Source")].strip()
        instructions.append(Executed(sass, count(row, WARP_COLUMNS), count(row, THREAD_COLUMNS)))
    return instructions
