"""`analyze data-race` gives the corpus's verdicts from traces recorded on an H100."""

import os
from pathlib import Path

import pytest

from bench import process
from bench.product import ROOT
from tests.gpu.races import corpus
from tests.gpu.races.report import CLEAN, FINDINGS, Report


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


def test_demo_without_a_gpu_finds_the_race_in_the_racy_twin_alone(build):
    finished = process.run([ROOT / "scripts/demo.sh", build], {"CUDA_VISIBLE_DEVICES": ""})
    assert finished.status == 0, finished.describe()
    racy, fixed = finished.output.split("$ warplens analyze data-race")[1:]
    assert "write-after-read" in racy
    assert "tma_race.cu" in racy
    assert "write-after-read" not in fixed
