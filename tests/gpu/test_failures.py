"""What is left when the program, the disk or a tool fails, and what the cache saves."""

import shlex
import shutil
import signal
import time

import pytest

from bench import product
from tests.gpu.tracer import Trace, facts, program

VECADD = program("vecadd", 1000, 256, 2)


def assert_readable_up_to_the_cut(tracer, trace):
    assert trace.summary.state == "incomplete"
    assert trace.summary.records > 0
    converted = tracer.folder / "converted.ndjson"
    tracer.native([product.WARPLENS, "convert", trace.path, converted])
    assert Trace(converted).summary.state == "incomplete"
    with converted.open("rb") as lines:
        assert sum(1 for _ in lines) == 1 + trace.summary.records


def test_device_fault_leaves_its_address_in_an_incomplete_trace(tracer):
    run = tracer.trace(program("launches", "device_fault"), "mem_addr_trace")
    (trace,) = run.traces
    assert trace.summary.state == "incomplete"
    (store,) = trace.records("mem_addr_trace", "STG")
    assert store["addrs"] == [facts(run.output)["unmapped"]] * 32


@pytest.mark.parametrize("trace_format", product.SUFFIXES)
def test_killed_program_leaves_an_incomplete_trace(tracer, trace_format):
    spin_seconds, enough_bytes = 20, 256 << 10
    folder = tracer.folder / "killed"
    running = tracer.start(program("spin_hang", spin_seconds), "reg_trace", folder, trace_format)
    deadline = time.monotonic() + spin_seconds
    try:
        while time.monotonic() < deadline:
            if any(path.stat().st_size > enough_bytes for path in product.trace_files(folder)):
                break
            time.sleep(0.01)
    finally:
        running.kill()
        finished = running.finish()
    print(finished.describe())
    assert finished.status == -signal.SIGKILL
    (path,) = product.trace_files(folder)
    assert_readable_up_to_the_cut(tracer, Trace(path))


@pytest.mark.parametrize("trace_format", product.SUFFIXES)
def test_full_disk_cuts_the_trace_but_not_the_program(tracer, trace_format):
    limited = ["prlimit", f"--fsize={4 << 20}", *program("vecadd", 1 << 24, 256, 1)]
    run = tracer.trace(limited, "reg_trace", trace_format=trace_format)
    assert "File too large" in run.output
    (trace,) = run.traces
    assert_readable_up_to_the_cut(tracer, trace)


def test_without_nvdisasm_kernels_run_natively_after_one_message(tracer):
    env = {"WARPLENS_NVDISASM": str(tracer.folder / "absent"), "WARPLENS_CACHE_DIR": "off"}
    run = tracer.trace(program("kernels", "accesses"), "reg_trace", env=env)
    assert sum("nvdisasm" in line.lower() for line in run.output.splitlines()) == 1
    assert {trace.summary.state for trace in run.traces} <= {"native"}


def find_nvdisasm():
    wheel = product.ROOT / ".deps/cuda/nvidia/cu13/bin"
    found = shutil.which("nvdisasm") or shutil.which(
        "nvdisasm", path=f"/usr/local/cuda/bin:{wheel}"
    )
    return found or pytest.skip("nvdisasm is neither on PATH nor in /usr/local/cuda")


def test_second_run_takes_its_kernel_from_the_cache(tracer):
    calls = tracer.folder / "calls"
    wrapper = tracer.folder / "nvdisasm"
    wrapper.write_text(
        f'#!/bin/sh\necho "$@" >> {shlex.quote(str(calls))}\n'
        f'exec {shlex.quote(find_nvdisasm())} "$@"\n'
    )
    wrapper.chmod(0o755)
    env = {"WARPLENS_NVDISASM": str(wrapper), "WARPLENS_CACHE_DIR": str(tracer.folder / "cache")}

    first = tracer.trace(VECADD, "reg_trace", env=env)
    calls.unlink()
    second = tracer.trace(VECADD, "reg_trace", env=env)
    assert not calls.exists(), calls.read_text()
    second.assert_complete()
    assert [trace.summary for trace in second.traces] == [trace.summary for trace in first.traces]


def test_cold_kernel_is_listed_by_the_server(tracer):
    """Running nvdisasm for one function would need a temporary file."""
    env = {"TMPDIR": str(tracer.folder / "absent"), "WARPLENS_CACHE_DIR": "off"}
    tracer.trace(VECADD, "reg_trace", env=env).assert_complete()
