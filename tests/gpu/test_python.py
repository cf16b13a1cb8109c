"""The wheel that `make dist` leaves: its command, its regions and its pytest plugin."""

import os
import shutil
from pathlib import Path

import pytest

from bench import process, product

pytestmark = pytest.mark.packaged

USER = Path(__file__).with_name("python_user.py")
SUITE = """
import pytest, torch
import python_user

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="starts CUDA at import")

def test_racy(): python_user.racy()
def test_correct(): python_user.correct()
def test_no_kernel(): pass
"""


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    wheels = list(product.DIST.parent.glob("warplens-*.whl"))
    assert len(wheels) == 1, f"run `make dist`; {product.DIST.parent} has {wheels}"
    folder = tmp_path_factory.mktemp("site")
    options = ["--no-deps", "--no-index", "--disable-pip-version-check", "--target", folder]
    finished = process.run([product.PYTHON, "-m", "pip", "install", *options, *wheels])
    assert finished.status == 0, finished.describe()
    return folder


@pytest.fixture
def python(site, tmp_path, cache):
    """Runs in a folder that holds only the user's files."""
    shutil.copy(USER, tmp_path)
    (tmp_path / "test_user.py").write_text(SUITE)
    (tmp_path / "pytest.ini").touch()
    search = os.environ.get("PYTHONPATH", "")
    env = {
        "PYTHONPATH": f"{site}:{search}".rstrip(":"),
        "WARPLENS_CACHE_DIR": cache,
        "WARPLENS_HOME": "",
    }

    def run(*arguments):
        finished = process.run(["env", f"--chdir={tmp_path}", product.PYTHON, *arguments], env, 120)
        print(finished.describe(300))
        return finished

    return run


@pytest.mark.parametrize(("kernel", "status"), [("racy", 1), ("correct", 0)])
def test_installed_command_checks_a_triton_kernel(python, site, kernel, status):
    finished = python(site / "bin/warplens", "check", "--", product.PYTHON, USER.name, kernel)
    assert finished.status == status
    assert ("store_rows" in finished.output) == (kernel == "racy")


@pytest.mark.parametrize("workers", ["0", "2"])
def test_pytest_fails_exactly_the_racy_test(python, workers):
    output = python("-m", "pytest", "--warplens", "-rfE", "-n", workers, "test_user.py").output
    assert "FAILED test_user.py::test_racy" in output
    assert "1 failed, 2 passed" in output
    assert "write-after-write" in output
    assert "launches checked: 2; tests with none: 1 of 3" in output


def test_regions_of_one_process_after_cuda_started(python, tmp_path):
    assert python(USER.name, "regions").status == 0
    assert list(tmp_path.glob("cutracer_*")) == list(tmp_path.glob("kernel_*")) == []


def test_region_after_cuda_was_initialised_says_what_to_do(python):
    finished = python(USER.name, "too_early")
    assert finished.status == 1
    assert "call warplens.init() before" in finished.output
    assert "the block ran" not in finished.output
