"""What must be reported for each kernel of tests/corpus, on a GPU or from a recorded trace."""

import csv

from bench.product import ROOT
from tests.gpu.races.tags import tagged

FOLDER = ROOT / "tests/corpus"

_ROWS = csv.DictReader((FOLDER / "manifest.tsv").read_text().splitlines(), delimiter="\t")
_VERDICTS = {
    row["case"]: row["expected_buggy"] for row in _ROWS if row["native_buggy"] != "not-run"
}


def _buggy_twins(verdict):
    return [f"{case}_buggy" for case in _VERDICTS if _VERDICTS[case] == verdict]


def _source(kernel):
    return FOLDER / f"{kernel.rpartition('_')[0]}.cu"


def may_hang(kernel):
    return "@may-hang" in _source(kernel).read_text()


# A hang ends the process, so such a kernel comes last.
RACY = sorted(_buggy_twins("race"), key=may_hang)
CORRECT = [f"{case}_fixed" for case in _VERDICTS] + _buggy_twins("clean")


def assert_race_found(report, kernel):
    sides = [tagged(_source(kernel), tag) for tag in ("race-a", "race-b")]
    report.of_kernel(kernel).assert_found(sides)
