"""Sampled traces, and `fast` in regions and under pytest with the fake driver."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from bench.product import ROOT
from tests.cpu.python_runs import Runs
from tests.gpu.races.report import CLEAN, FINDINGS, UNCHECKED

FIXTURES = ROOT / "src/trace/testdata"


def warplens(*words, status=0):
    command = [Path(os.environ["WARPLENS_BUILD_DIR"]) / "bin/warplens", *words]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    assert finished.returncode == status, finished.stdout + finished.stderr
    return finished.stdout


def sampled(recorded, end_clusters, folder):
    """The recorded trace with the records of only the first and last CTAs of its 1-D grid."""
    trace = folder / "sampled.ndjson"
    warplens("convert", ROOT / f"tests/recorded/{recorded}.wlt", trace)
    metadata, *lines = trace.read_text().splitlines(keepends=True)
    left_out = range(end_clusters, json.loads(metadata)["grid"][0] - end_clusters)
    lines = [line for line in lines if json.loads(line)["cta"][0] not in left_out]
    trace.write_text("".join([metadata, *lines]))
    path = folder / "sampled.ndjson.manifest.json"
    manifest = json.loads(path.read_text())
    types = [json.loads(line)["type"] for line in lines]
    manifest |= {
        "manifest_version": 2,
        "selection": {"ipoints": {}, "end_clusters": end_clusters},
        "bytes": trace.stat().st_size,
        "records_by_type": {name: types.count(name) for name in types},
    }
    path.write_text(json.dumps(manifest))
    warplens("convert", trace, folder / "sampled.wlt")
    return folder / "sampled.wlt"


@pytest.mark.parametrize("name", ["v2-sampled.wlt", "v2-sampled.ndjson"])
def test_stored_samples_open_and_keep_their_version(name, tmp_path):
    assert "the first and last 4 CTAs or clusters" in warplens("info", FIXTURES / name)
    warplens("convert", FIXTURES / name, tmp_path / "t.wlt")
    warplens("convert", tmp_path / "t.wlt", tmp_path / "t.ndjson")
    manifest = json.loads((tmp_path / "t.ndjson.manifest.json").read_text())
    assert manifest == json.loads((FIXTURES / "v2-sampled.ndjson.manifest.json").read_text())
    assert (manifest["manifest_version"], manifest["selection"]["end_clusters"]) == (2, 4)


def test_the_manifest_of_a_whole_trace_stays_at_version_1(tmp_path):
    warplens("convert", FIXTURES / "v1-race.ndjson", tmp_path / "t.wlt")
    warplens("convert", tmp_path / "t.wlt", tmp_path / "t.ndjson")
    assert json.loads((tmp_path / "t.ndjson.manifest.json").read_text())["manifest_version"] == 1


@pytest.mark.parametrize(("twin", "status"), [("buggy", FINDINGS), ("fixed", CLEAN)])
@pytest.mark.parametrize(("end_clusters", "skipped"), [(1, [1]), (2, [])])
def test_analyze_says_when_clusters_were_left_out(twin, status, end_clusters, skipped, tmp_path):
    trace = sampled(f"races/raw_lookup_table_{twin}", end_clusters, tmp_path)  # 4 CTAs
    report = json.loads(warplens("analyze", "data-race", "-f", "json", trace, status=status))
    assert [entry["count"] for entry in report["skipped"]] == skipped
    assert all("first and last 1 CTAs" in entry["reason"] for entry in report["skipped"])


@pytest.mark.parametrize(
    ("kernel", "end_clusters", "status"),
    [
        ("flag_never_set", 2, FINDINGS),  # No CTA is left out.
        ("flag_never_set", 1, UNCHECKED),  # One that is silent may yet set the flag.
        ("expect_tx_large", 1, FINDINGS),  # No other CTA can complete the mbarrier.
    ],
)
def test_silent_clusters_prove_no_hang(kernel, end_clusters, status, tmp_path):
    trace = sampled(f"hangs/hang_{kernel}_buggy", end_clusters, tmp_path)
    warplens("analyze", "deadlock", trace, status=status)


def test_each_region_takes_its_own_sample(tmp_path):
    Runs(tmp_path).script("""
        warplens.init()
        kernel = gpu.load("clean")
        for options, checked in ({}, 2), ({}, 2), ({"launches_per_shape": 3}, 3):
            with warplens.check(fast=True, **options) as region:
                for _ in range(10):
                    gpu.launch(kernel)
            assert region.report["summary"]["launches"] == checked
            assert [entry["count"] for entry in region.skipped] == [10 - checked]
    """)


@pytest.mark.parametrize("workers", ["0", "2"])
def test_pytest_says_what_was_skipped(workers, tmp_path):
    suite = """
        def launch_five(name):
            kernel = gpu.load(name)
            for _ in range(5):
                gpu.launch(kernel)

        def test_racy(): launch_five("racy")
        def test_clean(): launch_five("clean")

        @pytest.mark.warplens(fast=False)
        def test_whole(): launch_five("clean")
    """
    finished, outcomes = Runs(tmp_path).pytest(suite, "--warplens-fast", "-n", workers)
    assert outcomes == {"test_racy": "FAILED"}, finished.describe(80)
    assert "launches checked: 9;" in finished.output
    assert "--launches-per-shape (6 launches)" in finished.output
