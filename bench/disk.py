"""The file system's own write speed, which bounds how fast NDJSON can be traced.

It is taken as traces are written: files of their size, one after another and all kept, from one
thread, timed from open to close, and not flushed to the device. The better of two ways counts:
plain writes, and writes into blocks that were allocated ahead, as src/trace/ordered_file.cpp does.
"""

import ctypes
import os
import tempfile
import time
from pathlib import Path

from bench.figures import Figure, cells, median_of
from bench.measurement import Column, Table, checked
from bench.process import run

BLOCK_BYTES = 1 << 20
FILE_BYTES = 256 << 20
ALLOCATED_AHEAD_BYTES = 64 << 20
FALLOC_FL_KEEP_SIZE = 1

COLUMNS = [
    Column("file_system", "file system"),
    Column("writes", "writes".ljust(15)),
    Column("megabytes_per_s", "MB/s".rjust(27), ".0f", spread=True),
]


def megabytes_per_second(path: Path, allocates_ahead: bool) -> float:
    fallocate = ctypes.CDLL(None).fallocate
    fallocate.argtypes = (ctypes.c_int, ctypes.c_int, ctypes.c_int64, ctypes.c_int64)
    block = os.urandom(BLOCK_BYTES)
    start = time.perf_counter()
    with path.open("wb") as file:
        for offset in range(0, FILE_BYTES, BLOCK_BYTES):
            if allocates_ahead and offset % ALLOCATED_AHEAD_BYTES == 0:
                # Where it is not supported, these are plain writes.
                fallocate(file.fileno(), FALLOC_FL_KEEP_SIZE, offset, ALLOCATED_AHEAD_BYTES)
            file.write(block)
    return FILE_BYTES / (time.perf_counter() - start) / 1e6


def speeds(folder: Path, files: int, allocates_ahead: bool) -> Figure:
    """As with launches, the first does not count."""
    with tempfile.TemporaryDirectory(dir=folder) as kept:
        each = [megabytes_per_second(Path(kept, str(n)), allocates_ahead) for n in range(files)]
    median = median_of(each[1:])
    assert median is not None
    return median


def best_megabytes_per_s(folder: Path, files: int) -> float:
    return max(speeds(folder, files, allocates_ahead).value for allocates_ahead in (False, True))


def measure(folder: Path, files: int) -> None:
    table = Table(f"Writing files of {FILE_BYTES >> 20} MiB as traces are", COLUMNS, "disk")
    file_system = checked(run(["df", "--output=fstype", folder])).output.split()[-1]
    for writes, allocates_ahead in (("plain", False), ("allocated ahead", True)):
        speed = speeds(folder, files, allocates_ahead)
        row = cells("megabytes_per_s", speed)
        # Of a speed, the least is the slowest.
        fastest, slowest = max(speed.samples), min(speed.samples)
        row |= {"fastest_megabytes_per_s": fastest, "slowest_megabytes_per_s": slowest}
        table.add({"file_system": file_system, "writes": writes, **row})
