import subprocess

import pytest

from tests.cpu.doctor.layouts import ROOT, Fakes


@pytest.fixture(scope="session")
def fakes(tmp_path_factory):
    return Fakes(tmp_path_factory.mktemp("fakes"))


@pytest.fixture(scope="session")
def wheels():
    """Holds cu12 and cu13, each as `pip install --target` leaves it."""
    subprocess.run([ROOT / "scripts/cupti_wheels.sh"], check=True)
    return (ROOT / ".deps/cupti").resolve()
