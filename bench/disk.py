"""The file system's own write speed, which bounds how fast NDJSON can be traced."""

import os
import statistics
import time
from pathlib import Path

from bench.measurement import Column, Table, checked
from bench.process import run

BLOCK_BYTES = 1 << 20
FILE_BYTES = 512 << 20
REPEATS = 3

COLUMNS = [Column("file_system", "file system"), Column("megabytes_per_s", "MB/s", ".0f")]


def megabytes_per_second(path: Path) -> float:
    block = os.urandom(BLOCK_BYTES)
    start = time.perf_counter()
    with path.open("wb") as file:
        for _ in range(FILE_BYTES // BLOCK_BYTES):
            file.write(block)
    seconds = time.perf_counter() - start
    path.unlink()
    return FILE_BYTES / seconds / 1e6


def measure(folder: Path) -> Table:
    table = Table("Plain writes from one thread; like traces, not flushed to the device", COLUMNS)
    file_system = checked(run(["df", "--output=fstype", folder])).output.split()[-1]
    speed = statistics.median(megabytes_per_second(folder / "raw") for _ in range(REPEATS))
    table.add({"file_system": file_system, "megabytes_per_s": speed})
    return table
