"""libwarplens-notice.so with the real driver, PyTorch, CuPy and CUDA runtime."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from bench import process
from bench.product import DIST, PYTHON
from tests.gpu import notice_client

LIBRARY = DIST / "lib/libwarplens-notice.so"
NOTICE = "warplens: this process tried to use a GPU but has none"
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
PROBED = "-- the probes are over --"

# Both attempts are caught, so it is not Python's death that brings the notice.
TORCH = f"""
import torch
print("available:", torch.cuda.is_available(), torch.cuda.device_count() > 0)
print("on the CPU:", (torch.ones(2) + 1).sum().item())
print("{PROBED}", flush=True)
for _ in range(2):
    try:
        print("on the GPU:", (torch.ones(1).cuda() + 1).item())
    except RuntimeError as error:
        print("caught:", error)
"""
CUPY = f"""
import cupy
try:
    print("devices:", cupy.cuda.runtime.getDeviceCount())
except cupy.cuda.runtime.CUDARuntimeError as error:
    print("caught:", error)
print("{PROBED}", flush=True)
print("on the GPU:", cupy.zeros(1).get())
"""


def run(*command, **variables):
    return process.run(command, {"LD_PRELOAD": str(LIBRARY), **variables}, limit_s=120)


def evidence(finished):
    """With the CUDA symbols that the loader bound, for which the command runs again."""
    traced = run(*finished.command, **NO_GPU, LD_DEBUG="bindings").output.splitlines()
    names = ("`cudaMalloc'", "udaLaunchKernel'", "ensure_non_zero", "PySys_AddAuditHook")
    bindings = [line.strip() for line in traced if any(name in line for name in names)]
    return "\n".join([finished.describe(60), "Bindings, with no GPU:", *bindings[:40]])


def expect(finished, status, notices, *texts):
    found = (finished.status, finished.output.count(NOTICE))
    assert found == (status, notices), evidence(finished)
    assert all(text in finished.output for text in texts), evidence(finished)
    if PROBED in finished.output:
        assert NOTICE not in finished.output.split(PROBED)[0], evidence(finished)


def test_pytorch_without_a_gpu():
    finished = run(PYTHON, "-c", TORCH, **NO_GPU)
    expect(finished, 0, 1, "available: False False", "on the CPU: 4.0", PROBED, "caught:")


def test_pytorch_that_dies_of_it_shows_it_once():
    finished = run(PYTHON, "-X", "dev", "-c", "import torch; torch.ones(1).cuda()", **NO_GPU)
    expect(finished, 1, 1, "RuntimeError")


def test_pytorch_with_a_gpu():
    expect(run(PYTHON, "-c", TORCH), 0, 0, "available: True True", "on the GPU: 2.0")


def test_cupy_without_a_gpu():
    expect(run(PYTHON, "-c", CUPY, **NO_GPU), 1, 1, PROBED, "cudaErrorNoDevice")


def test_cupy_with_a_gpu():
    expect(run(PYTHON, "-c", CUPY), 0, 0, "on the GPU: [0.]")


def test_c_programs(tmp_path):
    nvcc = shutil.which("nvcc", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")
    if nvcc is None:
        pytest.skip("needs nvcc")
    notice_client.build(nvcc, tmp_path)
    shared, static = tmp_path / "shared", tmp_path / "static"
    on_exit = NO_GPU | {"WARPLENS_NOTICE": "exit"}
    cases = [
        ([shared], NO_GPU, (0, 0, "cudaErrorNoDevice")),
        ([shared, "allocate"], NO_GPU, (1, 1)),
        ([shared, "launch"], NO_GPU, (1, 1)),
        ([shared, "allocate"], {}, (0, 0, "value=42 (cudaSuccess)")),
        ([static], on_exit, (0, 0)),
        ([static, "allocate"], NO_GPU, (1, 0)),
        ([static, "allocate"], on_exit, (1, 1)),
    ]
    with ThreadPoolExecutor(len(cases)) as pool:
        runs = list(pool.map(lambda case: run(*case[0], **case[1]), cases))
    for (_, variables, _), finished in zip(cases, runs, strict=True):
        print(variables, finished.describe())
    for (_, _, expected), finished in zip(cases, runs, strict=True):
        expect(finished, *expected)


@pytest.mark.parametrize(
    "command",
    [
        ["sh", "-c", "echo a | cat; exit 3"],
        ["git", "--version"],
        [PYTHON, "-c", "print(1)"],
        [PYTHON, "-X", "dev", "-c", "1 / 0"],
    ],
    ids=["sh", "git", "python", "python_failing"],
)
def test_other_programs_behave_as_before(command):
    if shutil.which(command[0]) is None:
        pytest.skip(f"{command[0]} is not installed")
    bare, preloaded = process.run(command, NO_GPU), run(*command, **NO_GPU)
    assert (preloaded.status, preloaded.output) == (bare.status, bare.output)
