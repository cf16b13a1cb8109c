"""`make demo` without a GPU, what `make dist` installs, and the wheel."""

import os
import re
import signal
import sys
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


@pytest.mark.parametrize(
    "binary", ["bin/warplens", "lib/libwarplens.so", "lib/libwarplens-nvdisasm.so"]
)
def test_dist_takes_only_glibc_from_the_host(moved_dist, binary):
    libraries = output_of("ldd", moved_dist / binary).splitlines()
    assert [
        line for line in libraries if not GLIBC.search(line) and str(moved_dist) not in line
    ] == []


def test_moved_dist_injects_its_own_library(moved_dist, tmp_path):
    show = ["printenv", "CUDA_INJECTION64_PATH"]
    output = output_of(moved_dist / "bin/warplens", "trace", "-o", tmp_path, "--", *show)
    assert str(moved_dist / "lib/libwarplens.so") in output.splitlines()


def newest_glibc(*binaries):
    needs = re.findall(r"Name: GLIBC_2\.(\d+)", output_of("readelf", "--version-info", *binaries))
    return max(map(int, needs))


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """The file, and a folder into which pip has installed it."""
    folder = tmp_path_factory.mktemp("wheel")
    finished = process.run([product.ROOT / "scripts/wheel.sh", folder], limit_s=1000)
    assert finished.status == 0, finished.describe()
    (file,) = folder.glob("*.whl")
    site = folder / "lib/python3/site-packages"
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site]
    output_of(*pip, file)
    return file, site


def test_wheel_is_tagged_with_the_glibc_that_it_needs(wheel):
    file, site = wheel
    binaries = [site / "warplens/bin/warplens", *(site / "warplens/lib").rglob("*.so*")]
    needed = newest_glibc(*binaries)
    assert file.name.endswith(f"-py3-none-manylinux_2_{needed}_x86_64.whl")
    # The manual speaks of a build on Debian 12. A newer system gives newer symbols.
    if os.confstr("CS_GNU_LIBC_VERSION") == "glibc 2.36":
        assert f"**glibc 2.{needed}**" in (product.ROOT / "docs/install.md").read_text()


def test_wheel_holds_the_whole_product(wheel, moved_dist):
    package = wheel[1] / "warplens"
    installed = {path.relative_to(moved_dist) for path in moved_dist.rglob("*") if path.is_file()}
    left_out = {str(path.parent) for path in installed if not (package / path).is_file()}
    assert left_out <= {"lib/warplens"}
    assert (package / "py.typed").is_file()
    libraries = output_of("ldd", package / "bin/warplens").splitlines()
    foreign = [line for line in libraries if not GLIBC.search(line) and str(package) not in line]
    assert {line.split()[0] for line in foreign} <= {"libstdc++.so.6", "libgcc_s.so.1"}


def test_wheels_command_injects_its_own_library_and_passes_signals_on(wheel, tmp_path):
    site = wheel[1]
    show = ["sh", "-c", "printenv CUDA_INJECTION64_PATH; grep SigIgn /proc/self/status"]
    command = [site / "bin/warplens", "trace", "-o", tmp_path, "--", *show]
    *_, library, ignored = output_of(*command, env={"PYTHONPATH": str(site)}).splitlines()
    assert library == str(site / "warplens/lib/libwarplens.so")
    assert not int(ignored.split()[1], 16) & 1 << signal.SIGPIPE - 1


def test_wheel_registers_its_pytest_plugin(wheel, tmp_path):
    (tmp_path / "test_user.py").write_text("def test_no_kernel(): pass")
    command = ["env", f"--chdir={tmp_path}", sys.executable, "-m", "pytest", "--warplens"]
    output = output_of(*command, env={"PYTHONPATH": str(wheel[1])})
    assert "tests with none: 1 of 1" in output


def configure_product(folder, *options):
    return process.run(
        ["cmake", "-S", product.ROOT, "-B", folder, "-DWARPLENS_PRODUCT_ONLY=ON", *options]
    )


def test_product_alone_looks_for_no_cuda_compiler_or_test_library(tmp_path):
    finished = configure_product(tmp_path)
    assert finished.status == 0, finished.describe()
    cache = (tmp_path / "CMakeCache.txt").read_text()
    assert "WARPLENS_ZSTD_ARCHIVE" in cache
    assert re.findall("WARPLENS_NVCC|WARPLENS_NVDISASM|GTest_DIR|rapidcheck_DIR", cache) == []


def test_missing_libraries_are_named_with_the_remedy(tmp_path):
    options = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("CLI11", "simdjson")]
    finished = configure_product(tmp_path, *options)
    assert finished.status != 0
    assert re.search(r"CLI11,\s+simdjson.*apt-get install", finished.output, re.DOTALL)
