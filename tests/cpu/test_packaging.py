"""`make demo` without a GPU, and what `make dist` installs."""

import os
import re
from pathlib import Path

import pytest

from bench import process, product

GLIBC = re.compile(r"linux-vdso|ld-linux|lib(c|m|dl|rt|pthread)\.so")


def output_of(*command, env=None):
    finished = process.run(command, env)
    assert finished.status == 0, finished.describe()
    return finished.output


@pytest.fixture(scope="module")
def build():
    return Path(os.environ["WARPLENS_BUILD_DIR"])


@pytest.fixture(scope="module")
def moved_dist(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    output_of("cmake", "--install", build, "--component", "product", "--prefix", folder / "here")
    return (folder / "here").rename(folder / "there")


def test_demo_without_a_gpu_rewrites_the_example_and_summarises_a_recording(build):
    output = output_of(product.ROOT / "scripts/demo.sh", build, env={"CUDA_VISIBLE_DEVICES": ""})
    assert "No usable GPU" in output
    assert re.search(r"block_sum\.cu:\d+", output)
    rewritten, original = build / "demo/block_sum.cubin", build / "programs/block_sum.cubin"
    assert rewritten.stat().st_size > original.stat().st_size


@pytest.mark.parametrize("binary", ["bin/warplens", "lib/libwarplens.so"])
def test_dist_takes_only_glibc_from_the_host(moved_dist, binary):
    libraries = output_of("ldd", moved_dist / binary).splitlines()
    assert [
        line for line in libraries if not GLIBC.search(line) and str(moved_dist) not in line
    ] == []


def test_moved_dist_injects_its_own_library(moved_dist, tmp_path):
    show = ["printenv", "CUDA_INJECTION64_PATH"]
    output = output_of(moved_dist / "bin/warplens", "trace", "-o", tmp_path, "--", *show)
    assert str(moved_dist / "lib/libwarplens.so") in output.splitlines()
