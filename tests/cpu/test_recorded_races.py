"""`analyze data-race` gives the corpus's verdicts from traces recorded on an H100."""

import os
from pathlib import Path

import pytest

from bench import process
from bench.product import ROOT
from tests.gpu.races import corpus
from tests.gpu.races.report import CLEAN, FINDINGS, UNCHECKED, Report


@pytest.fixture
def build():
    return Path(os.environ["WARPLENS_BUILD_DIR"])


@pytest.fixture
def analyze(build, tmp_path):
    def run(kernel):
        trace, output = ROOT / f"tests/recorded/races/{kernel}.wlt", tmp_path / "report.json"
        assert trace.exists(), f"{trace} is missing; scripts/record.sh records it"
        options = ["--format", "json", "-o", output]
        finished = process.run([build / "bin/warplens", "analyze", "data-race", *options, trace])
        assert output.exists(), finished.describe()
        return finished.status, Report.read(output)

    return run


@pytest.mark.parametrize("kernel", corpus.RACY)
def test_race_is_reported_at_its_lines(analyze, kernel):
    status, report = analyze(kernel)
    corpus.assert_race_found(report, kernel)
    assert status == FINDINGS


@pytest.mark.parametrize("kernel", corpus.CORRECT)
def test_correct_kernel_is_clean(analyze, kernel):
    status, report = analyze(kernel)
    report.assert_clean()
    assert status == CLEAN


@pytest.mark.parametrize("kernel", ["hang_flag_never_set_fixed", "clean_spin_lock_fixed"])
def test_correct_kernel_cut_anywhere_is_unchecked_and_no_race(build, tmp_path, kernel):
    warplens, whole, cuts = build / "bin/warplens", tmp_path / "whole.ndjson", tmp_path / "cuts"
    process.run([warplens, "convert", ROOT / f"tests/recorded/races/{kernel}.wlt", whole])
    lines = whole.read_text().splitlines(keepends=True)
    cuts.mkdir()
    for count in range(2, len(lines), 3):
        (cuts / f"kernel_{count}.ndjson").write_text("".join(lines[:count]))
    finished = process.run([warplens, "analyze", "data-race", cuts])
    assert finished.status == UNCHECKED, finished.describe()


def test_demo_without_a_gpu_finds_the_race_in_the_racy_twin_alone(build):
    finished = process.run([ROOT / "scripts/demo.sh", build], {"CUDA_VISIBLE_DEVICES": ""})
    assert finished.status == 0, finished.describe()
    racy, fixed = finished.output.split("$ warplens analyze data-race")[1:]
    assert "write-after-read" in racy
    assert "tma_race.cu" in racy
    assert "write-after-read" not in fixed
