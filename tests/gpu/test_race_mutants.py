"""Every mutant of two CUDA pipelines that the memory model makes racy is reported."""

import pytest

from tests.gpu.races.checker import RACES
from tests.gpu.races.mutants import PIPELINES
from tests.gpu.races.verdicts import outcome

pytestmark = [pytest.mark.races, pytest.mark.xdist_group("mutants")]

MUTANTS = {
    f"{pipeline}_{mutant}": (f"{pipeline}_pipeline.cu", verdict)
    for pipeline, verdicts in PIPELINES.items()
    for mutant, verdict in verdicts.items()
}


@pytest.fixture(scope="module")
def cases(checker):
    return checker.check_cases("mutants", RACES, MUTANTS)


@pytest.mark.parametrize("kernel", MUTANTS)
def test_mutant_gets_its_verdict(cases, figures, kernel):
    source, verdict = MUTANTS[kernel]
    row = [kernel, type(verdict).__name__, verdict.reason, outcome(cases, kernel)]
    figures.add_text("mutants.tsv", "\t".join(row) + "\n")
    verdict.judge(cases, kernel, source)
