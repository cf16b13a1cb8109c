"""`check --fast` finds the corpus's races, and says what it left out of larger programs."""

import pytest

from tests.gpu.races import corpus
from tests.gpu.races.checker import RACES
from tests.gpu.races.report import CLEAN, FINDINGS
from tests.gpu.races.tags import PROGRAM_SOURCES, tagged

pytestmark = pytest.mark.races

CLUSTERS, LAUNCHES = "--end-clusters", "--launches-per-shape"


def test_every_corpus_race_is_found_at_its_lines(checker):
    run = checker.check("fast-corpus-racy", [*RACES, *corpus.RACY], ["--fast"])
    for kernel in corpus.RACY:
        corpus.assert_race_found(run.report, kernel)
    assert run.status == FINDINGS


def test_correct_corpus_kernels_are_clean(checker):
    run = checker.check("fast-corpus-correct", [*RACES, *corpus.CORRECT], ["--fast"])
    assert run.passed == corpus.CORRECT, run.output
    run.report.assert_clean()
    assert (run.status, run.report.skipped) == (CLEAN, [])


def test_only_the_ends_of_a_large_grid_are_checked(checker):
    seen = ["race_in_fourth_block", "race_in_fourth_last_block"]
    unseen = ["race_in_fifth_block", "race_in_fifth_last_block"]
    sides = [tagged(PROGRAM_SOURCES / "sampled.cu", tag) for tag in ("write", "read")]
    run = checker.check("fast-grid", [*RACES, *seen, *unseen], ["--fast"], save=True)
    for report in (run.report, checker.analyze("fast-grid-saved", run.traces).report):
        for kernel in seen:
            report.of_kernel(kernel).assert_found(sides)
        for kernel in unseen:
            report.of_kernel(kernel).assert_clean()
        assert (report.launches_skipped(CLUSTERS), report.launches_skipped(LAUNCHES)) == (4, 0)

    wider = checker.check("fast-grid-wider", [*RACES, *unseen], ["--fast", CLUSTERS, "5"])
    for kernel in unseen:
        wider.report.of_kernel(kernel).assert_found(sides)


def test_repeated_launches_and_replays_are_skipped(checker):
    run = checker.check("fast-repeated", [*RACES, "repeated"], ["--fast"])
    assert (run.status, run.passed) == (CLEAN, ["repeated"]), run.report.summary()
    assert run.report.launches_skipped(LAUNCHES) == 48 + 48 + 18
    assert run.report.launches_skipped(CLUSTERS) == 2


@pytest.mark.hangs
def test_a_wait_for_a_silent_cluster_is_no_hang(checker):
    env = {"CASE_SLOW_S": "12"}  # A stall counts as a hang after 9 s.
    run = checker.check("fast-silent", [*RACES, "silent_setter"], ["--fast"], env=env)
    assert (run.status, run.passed) == (CLEAN, ["silent_setter"]), run.report.summary()
