"""The benchmark's workloads pass their own checks natively, so a failure there is a tool's."""

import pytest

from bench import process, runner, subjects

pytestmark = pytest.mark.libraries


@pytest.mark.parametrize("name", subjects.WORKLOADS)
def test_workload_passes_in_the_fewest_steps_that_are_timed(name):
    steps = runner.SLOW_RACECHECK_STEPS
    runner.require_right_result(process.run(subjects.WORKLOADS[name].command(steps)), steps)
