"""The logic with which the GPU suite judges `check`."""

import pytest

from tests.gpu.races import corpus, ptx_mutation, twins
from tests.gpu.races.checker import Checked, Checker
from tests.gpu.races.mutants import PIPELINES
from tests.gpu.races.report import Report
from tests.gpu.races.tags import PROGRAM_SOURCES

PTX = """.visible .entry k(.param .u64 k_param_0)
{
    // bar.sync 0;
    @%p1 bar.sync 0;
    mbarrier.try_wait.parity.shared.b64 done, [%r1], %r2;
    cp.async.bulk.wait_group.read 0;
    mbarrier.arrive.shared.b64 _, [%r1];
}"""


def finding(severity, *lines):
    locations = [{"file": "/any/warp_reduce.cu", "line": line, "pc": 0} for line in lines]
    kernel = "warp_reduce_buggy"
    return {"kind": "any", "severity": severity, "kernel": kernel, "locations": locations}


def test_corpus_has_the_kernels_of_its_readme():
    assert (len(corpus.RACY), len(corpus.CORRECT)) == (13, 27)


def test_race_needs_both_lines_in_one_error_or_warning():
    corpus.assert_race_found(Report([finding("warning", 11, 13)]), "warp_reduce_buggy")
    near_misses = [finding("info", 11, 13), finding("error", 11), finding("error", 13)]
    with pytest.raises(AssertionError):
        corpus.assert_race_found(Report(near_misses), "warp_reduce_buggy")


def test_no_kernel_is_clean_when_the_run_is_unchecked():
    with pytest.raises(AssertionError, match="lost"):
        Report(unchecked=[{"kernel": "", "reason": "lost"}]).of_kernel("k").assert_clean()


def test_every_twin_has_a_tagged_line():
    assert all(twins.SIDES.values())
    assert set(twins.KINDS) <= set(twins.SIDES)


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_every_mutant_has_a_verdict(pipeline):
    words = (PROGRAM_SOURCES / f"{pipeline}_pipeline.cu").read_text().split()
    assert {word[2:-1] for word in words if word.startswith("X(")} == set(PIPELINES[pipeline])


def test_each_wait_and_barrier_of_ptx_is_changed_in_turn():
    mutants = ptx_mutation.mutants(PTX, "m")
    changes = [
        [new.strip() for old, new in zip(PTX.splitlines(), lines, strict=True) if old != new]
        for lines in (mutant.ptx.splitlines() for mutant in mutants)
    ]
    assert changes[0][0] == ".visible .entry m_00_no_bar_sync(.param .u64 k_param_0)"
    assert [change[1:] for change in changes] == [
        [""],
        ["setp.eq.u32 done, 0, 0;"],
        [""],
        ["cp.async.bulk.wait_group.read 1;"],
    ]


def test_cases_go_on_after_one_that_ends_the_process(tmp_path, monkeypatch):
    def check(_label, cases):
        passed = cases[: cases.index("fault")] if "fault" in cases else cases
        return Checked(0, "".join(f"PASS {case}\n" for case in passed), Report(), 0)

    checker = Checker(tmp_path, tmp_path)
    monkeypatch.setattr(checker, "check", check)
    outcome = checker.check_cases("label", [], ["before", "fault", "after"])
    assert list(outcome.reports) == ["before", "fault", "after"]
    assert list(outcome.endings) == ["fault"]
