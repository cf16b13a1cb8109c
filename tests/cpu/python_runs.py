"""Runs Python with the package of the checkout, on the fake driver. Each run is a new process."""

import os
import sys
import textwrap
from pathlib import Path

from bench import process, product

HEADER = "import os, sys, pytest, warplens\nimport fake_gpu as gpu\n"


class Runs:
    def __init__(self, folder):
        build = Path(os.environ["WARPLENS_BUILD_DIR"])
        self.home, self.work, self.temporary = (folder / name for name in ("home", "work", "tmp"))
        for made in (self.home / "lib", self.work, self.temporary):
            made.mkdir(parents=True)
        (self.home / "bin").symlink_to(build / "bin")
        (self.home / "lib/libwarplens.so").symlink_to(build / "tests/libfake_injection.so")
        (self.home / "fake_gpu.py").symlink_to(Path(__file__).with_name("fake_gpu.py"))
        cupti = str(build / "tests/libfake_cupti.so")
        self.env = {
            "PYTHONPATH": f"{product.ROOT / 'python'}:{self.home}",
            "PYTHONDONTWRITEBYTECODE": "1",
            "WARPLENS_HOME": str(self.home),
            "WARPLENS_CUPTI": cupti,
            "FAKE_CUPTI": cupti,
            "TMPDIR": str(self.temporary),
        }

    def python(self, *arguments, **env):
        command = ["env", f"--chdir={self.work}", sys.executable, *arguments]
        return process.run(command, self.env | env)

    def script(self, text, status=0, **env):
        finished = self.python("-c", HEADER + textwrap.dedent(text), **env)
        assert finished.status == status, finished.describe(60)
        return finished.output

    def pytest(self, text, *arguments, **env):
        """Returns the run, and the outcomes of each test other than passing."""
        (self.work / "test_user.py").write_text(HEADER + textwrap.dedent(text))
        options = ["-p", "warplens.pytest_plugin", "-p", "no:cacheprovider", "--strict-markers"]
        finished = self.python("-m", "pytest", *options, "-rfExs", *arguments, **env)
        outcomes = {}
        for line in finished.output.splitlines():
            outcome, found, rest = line.partition(" test_user.py::")
            if found and outcome in ("FAILED", "ERROR", "XFAIL"):
                outcomes[rest.split()[0]] = outcome
        return finished, outcomes
