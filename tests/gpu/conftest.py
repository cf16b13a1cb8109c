import json
import os
from pathlib import Path

import pytest

from bench import product

pytest.register_assert_rewrite("tests.gpu.oracle", "tests.gpu.races", "tests.gpu.tracer")

from tests.gpu.races.checker import Checker  # noqa: E402
from tests.gpu.tracer import Tracer  # noqa: E402


def pytest_sessionstart(session):
    if hasattr(session.config, "workerinput") or session.config.option.collectonly:
        return
    if not product.WARPLENS.exists():
        pytest.exit(f"{product.WARPLENS} is missing; run `make dist`", returncode=2)
    if product.open_gpu() is None:
        pytest.exit("these tests need a Hopper GPU, and no GPU was found", returncode=2)


def pytest_collection_modifyitems(items):
    """Starts the long tests first, so that the short ones fill in around them."""
    items.sort(key=lambda item: item.get_closest_marker("slow") is None)


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    """One rewrite cache for all workers; a fresh one unless WARPLENS_CACHE_DIR is set."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    return os.environ.get("WARPLENS_CACHE_DIR") or str(shared / "cache")


@pytest.fixture
def tracer(tmp_path, cache):
    return Tracer(tmp_path, cache)


@pytest.fixture(scope="module")
def module_tracer(tmp_path_factory, cache):
    """For one run that several tests look at. They need an xdist_group to share it."""
    return Tracer(tmp_path_factory.mktemp("module"), cache)


@pytest.fixture(scope="module")
def checker(tmp_path_factory, cache):
    """Keeps reports in WARPLENS_FIGURES/races, and traces in WARPLENS_KEEP_TRACES."""
    scratch = tmp_path_factory.mktemp("check")
    kept, traces = os.environ.get("WARPLENS_FIGURES"), os.environ.get("WARPLENS_KEEP_TRACES")
    reports = Path(kept).absolute() / "races" if kept else scratch
    return Checker(reports, scratch, cache, Path(traces).absolute() if traces else None)


@pytest.fixture
def figures(request):
    """Appends measurements to figures.jsonl, or text to another file, in WARPLENS_FIGURES."""

    class Figures:
        def add(self, **values):
            self.add_text("figures.jsonl", json.dumps({"test": request.node.name, **values}) + "\n")

        def add_text(self, name, text):
            if folder := os.environ.get("WARPLENS_FIGURES"):
                Path(folder).mkdir(parents=True, exist_ok=True)
                with (Path(folder) / name).open("ab", buffering=0) as file:
                    file.write(text.encode())

    return Figures()
