"""`check` reports every race of tests/corpus at its tagged lines, and no correct kernel."""

import os

import pytest

from tests.gpu.races import corpus
from tests.gpu.races.checker import RACES
from tests.gpu.races.report import CLEAN, FINDINGS

pytestmark = pytest.mark.races

RUNS = int(os.environ.get("WARPLENS_RACE_RUNS") or 5)

on_racy = pytest.mark.xdist_group("corpus_racy")
on_correct = pytest.mark.xdist_group("corpus_correct")


@pytest.fixture(scope="module")
def racy_runs(checker):
    # Saving traces may change the timing, so only the first run always does.
    return [
        checker.check(f"corpus-racy-{run}", [*RACES, *corpus.RACY], save=run == 0 or None)
        for run in range(RUNS)
    ]


@pytest.fixture(scope="module")
def correct_run(checker):
    return checker.check("corpus-correct", [*RACES, *corpus.CORRECT], save=True)


@on_racy
@pytest.mark.parametrize("kernel", corpus.RACY)
def test_race_is_reported_at_its_lines_in_every_run(racy_runs, kernel):
    for run in racy_runs:
        corpus.assert_race_found(run.report, kernel)


@on_racy
def test_races_give_status_1(racy_runs):
    assert [run.status for run in racy_runs] == [FINDINGS] * RUNS


@on_racy
def test_saved_traces_give_the_same_races(checker, racy_runs):
    saved = checker.analyze("corpus-racy-saved", racy_runs[0].traces)
    assert saved.report.identities() == racy_runs[0].report.identities()
    assert saved.status == FINDINGS


@on_correct
@pytest.mark.parametrize("kernel", corpus.CORRECT)
def test_correct_kernel_is_clean(correct_run, kernel):
    assert kernel in correct_run.passed, correct_run.output
    correct_run.report.of_kernel(kernel).assert_clean()


@on_correct
def test_correct_kernels_give_status_0(correct_run):
    assert correct_run.status == CLEAN, correct_run.report.summary()


@on_correct
def test_saved_traces_of_correct_kernels_are_clean(checker, correct_run):
    assert len(list(correct_run.traces.rglob("*.wlt"))) == len(corpus.CORRECT)
    saved = checker.analyze("corpus-correct-saved", correct_run.traces)
    assert saved.report.identities() == correct_run.report.identities()
    assert saved.status == CLEAN, saved.report.summary()
