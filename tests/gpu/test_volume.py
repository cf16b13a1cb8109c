"""A hundred million records pass through a slow disk, in bounded memory and without loss.

The disk is a pipe in the place of the trace file.
"""

import fcntl
import os
import select
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.gpu.tracer import Trace, facts, program, succeeded

LIMIT_S = 120
STALL_S = 3
PIPE_BYTES = 1 << 20
GIB = 1 << 30
LARGE = program("kernels", "grind_many_blocks")

pytestmark = pytest.mark.slow


class SlowDisk:
    def __init__(self, tracer, trace_format):
        self.tracer = tracer
        self.trace_format = trace_format
        native = facts(tracer.native(LARGE))
        self.native_peak_bytes = native["peak_resident_bytes"]

        small = program("kernels", "grind_one_block")
        run = tracer.trace(small, "opcode_only", trace_format=trace_format)
        run.assert_complete()
        (sample,) = run.traces
        self.name = sample.path.name
        self.expected_records = sample.summary.records * native["blocks"]
        assert self.expected_records >= 10**8

    def trace(self, drain):
        """Traces into a pipe that stalls and is then emptied by `drain`; returns its result."""
        folder = self.tracer.folder / "slow"
        folder.mkdir()
        os.mkfifo(folder / self.name)
        pipe = os.open(folder / self.name, os.O_RDONLY | os.O_NONBLOCK)
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        running = self.tracer.start(
            LARGE, "opcode_only", folder, self.trace_format, limit_s=LIMIT_S
        )
        with ThreadPoolExecutor(1) as pool, os.fdopen(pipe, "rb", buffering=0) as reader:
            finishing = pool.submit(running.finish)
            while not select.select([reader], [], [], 0.1)[0] and not finishing.done():
                pass
            time.sleep(STALL_S)
            os.set_blocking(pipe, True)
            result = drain(reader)
            finished = finishing.result()
        self.seconds = finished.seconds
        self.extra_bytes = (
            facts(succeeded(finished))["peak_resident_bytes"] - self.native_peak_bytes
        )
        return result

    def check(self, figures, records, **more):
        figures.add(records=records, extra_bytes=self.extra_bytes, seconds=self.seconds, **more)
        assert records == self.expected_records
        assert self.extra_bytes < GIB


def test_ndjson(tracer, figures):
    """This is many times the memory allowed, so it cannot be waiting in a buffer."""

    def count_lines(reader):
        return int(subprocess.check_output(["wc", "-l"], stdin=reader, timeout=LIMIT_S))

    disk = SlowDisk(tracer, "ndjson")
    disk.check(figures, disk.trace(count_lines) - 1)


def test_wlt(tracer, figures):
    disk = SlowDisk(tracer, "wlt")
    copy = tracer.folder / "copy.wlt"

    def copy_slowly(reader):
        """Starts at 0.4 MB/s and doubles each second, so a file of any size is held up."""
        started, copied = time.monotonic(), 0
        with copy.open("wb") as file:
            while data := reader.read(64 << 10):
                copied += file.write(data)
                while copied > 400_000 * 2 ** (time.monotonic() - started):
                    time.sleep(0.005)
        return copied

    file_bytes = disk.trace(copy_slowly)
    trace = Trace(copy)
    trace.assert_complete()
    disk.check(figures, trace.summary.records, file_bytes=file_bytes)
