"""`warplens residual` with the real NVML. It runs alone, as other tests keep the GPU busy."""

import json
import subprocess
import sys
import time

import pytest

from bench.product import WARPLENS

MIB = 1 << 20
HOLD_500_MIB = """
import ctypes, sys
cuda = ctypes.CDLL("libcuda.so.1")
context, address = ctypes.c_void_p(), ctypes.c_uint64()
size = ctypes.c_size_t(500 << 20)
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == 0
assert cuda.cuMemAlloc_v2(ctypes.byref(address), size) == 0
assert cuda.cuMemsetD8_v2(address, 1, size) == 0
assert cuda.cuCtxSynchronize() == 0
print("holding", flush=True)
sys.stdin.read()
"""


def residual(*words):
    command = [WARPLENS, "residual", "--json", "-", *words]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    return result, json.loads(result.stdout)


def once_idle():
    """The driver takes a moment to free what an ended process held."""
    for _ in range(20):
        result, report = residual("--strict")
        if result.returncode == 0:
            break
        time.sleep(0.25)
    return result, report


def test_residual_is_silent_until_another_process_holds_memory(request, figures):
    if any(item.path != request.path for item in request.session.items):
        pytest.skip("needs an idle GPU: run it alone, with -k test_residual")

    result, idle = once_idle()
    assert (result.returncode, result.stderr) == (0, ""), idle
    assert {device["status"] for device in idle["devices"]} == {"clean"}, idle

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLD_500_MIB], **pipes) as holder:
        assert holder.stdout.readline() == "holding\n"
        result, busy = residual("--", "sh", "-c", "exit 7")
        strict, _ = residual("--strict", "--", "sh", "-c", "exit 7")
    figures.add(idle=idle, busy=busy, warning=result.stderr)
    (device,) = (device for device in busy["devices"] if device["status"] == "residual")
    assert device["used_bytes"] >= 500 * MIB
    (warning,) = result.stderr.splitlines()
    assert device["uuid"] in warning
    assert (result.returncode, strict.returncode, holder.returncode) == (7, 1, 0)

    result, after = once_idle()
    assert (result.returncode, result.stderr) == (0, ""), after
