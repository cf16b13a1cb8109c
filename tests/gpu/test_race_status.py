"""`check` gives status 0 only when the command succeeded and all that was asked for was checked."""

import pytest

from tests.gpu.races.checker import RACES
from tests.gpu.races.report import CLEAN, COMMAND_FAILED, FINDINGS, UNCHECKED

pytestmark = pytest.mark.races


def test_no_kernel_is_unchecked(checker):
    run = checker.check("no-kernel", ["true"])
    assert run.status == UNCHECKED
    assert run.report.unchecked


def test_command_that_fails_after_a_clean_kernel(checker):
    run = checker.check("failing", [*RACES, "histogram_fixed", "no_such_case"])
    run.report.assert_clean()
    assert run.status == COMMAND_FAILED


def test_findings_outrank_a_failed_command(checker):
    run = checker.check("failing-racy", [*RACES, "histogram_racy", "no_such_case"])
    assert run.status == FINDINGS


def test_kernel_that_runs_natively_is_unchecked(checker, tmp_path):
    env = {"WARPLENS_NVDISASM": str(tmp_path / "absent"), "WARPLENS_CACHE_DIR": "off"}
    run = checker.check("native", [*RACES, "histogram_racy"], env=env)
    assert run.passed == ["histogram_racy"]
    assert "histogram_racy" in [entry["kernel"] for entry in run.report.unchecked]
    assert run.status == UNCHECKED


def test_filter_leaves_the_status_alone(checker):
    run = checker.check("filter", [*RACES, "histogram_racy", "histogram_fixed"], ["-k", "fixed"])
    assert run.status == CLEAN, run.report.summary()


def test_shared_memory_alone_passes_over_a_global_race(checker):
    kernels = ["two_writers_racy", "histogram_racy", "cluster_of_three_racy"]
    run = checker.check("shared-only", [*RACES, *kernels], ["--memory", "shared"])
    assert {finding["kernel"] for finding in run.report.problems} == set(kernels[1:])
    assert not run.report.unchecked
