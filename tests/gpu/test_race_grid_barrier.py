"""`check` follows the barrier for a grid that the driver runs out of its sight."""

import pytest

from bench import product
from tests.gpu.races.report import CLEAN
from tests.gpu.races.tags import PROGRAM_SOURCES, tagged

pytestmark = pytest.mark.races

PROGRAM = product.PROGRAMS / "grid_barrier"


def test_two_barriers_order_a_reversal_in_place(checker):
    run = checker.check("grid-barrier-fixed", [PROGRAM, "reverse_fixed"])
    assert (run.status, run.passed) == (CLEAN, ["reverse_fixed"]), run.report.summary()


def test_one_barrier_does_not(checker):
    run = checker.check("grid-barrier-racy", [PROGRAM, "reverse_racy"])
    source = PROGRAM_SOURCES / "grid_barrier.cu"
    run.report.assert_found([tagged(source, tag) for tag in ("write", "read")])
    assert not run.report.unchecked
