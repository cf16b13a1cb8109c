"""Kernels of real libraries give bit-identical results in every mode, and none runs natively.

One survey runs whichever shards and modes are selected; the tests read its results.
"""

import re
from collections import defaultdict

import pytest

from tests.gpu.libraries.shards import SHARDS
from tests.gpu.libraries.survey import NATIVE, Survey, differences
from tests.gpu.tracer import MODE_SETS

LEAST_KERNELS = 100

pytestmark = [pytest.mark.libraries, pytest.mark.xdist_group("libraries")]


@pytest.fixture(scope="module")
def survey(request, module_tracer):
    selected = [
        item.callspec.params
        for item in request.session.items
        if item.get_closest_marker("libraries")
    ]
    wanted = defaultdict(list)
    for shard in SHARDS:
        for modes in MODE_SETS:
            if {"shard": shard, "modes": modes} in selected or {"modes": modes} in selected:
                wanted[shard].append(modes)
    survey = Survey(module_tracer)
    survey.run(wanted)
    return survey.runs


def identical_traces(survey, shard, modes):
    """The complete traces of the steps whose result equals the native one."""
    native = survey[shard, NATIVE].steps
    return [
        trace
        for name, step in survey[shard, modes].steps.items()
        if step.digest and name in native and step.digest == native[name].digest
        for trace in step.traces
        if trace.state == "complete" and trace.records > 0
    ]


@pytest.mark.parametrize("modes", MODE_SETS)
@pytest.mark.parametrize("shard", SHARDS)
def test_results_equal_native(survey, figures, shard, modes):
    native, traced = survey[shard, NATIVE], survey[shard, modes]
    traces = identical_traces(survey, shard, modes)
    kernels = sorted({trace.kernel for trace in traces})
    problems = differences(native, traced)
    figures.add(
        kernels=len(kernels),
        records=sum(trace.records for trace in traces),
        seconds=round(traced.seconds, 1),
        problems=problems,
        notes=sorted({note for trace in traces for note in trace.notes}),
        **({"names": [name[:150] for name in kernels]} if modes == "all_modes" else {}),
    )
    if problems or native.crashes:
        pytest.fail("\n".join(problems + native.crashes), pytrace=False)
    assert any(re.search(SHARDS[shard].kernels, name) for name in kernels), kernels


@pytest.mark.parametrize("modes", MODE_SETS)
def test_enough_distinct_kernels(survey, figures, modes):
    names = {
        shard: {trace.kernel for trace in identical_traces(survey, shard, modes)}
        for shard in SHARDS
    }
    distinct = len(set().union(*names.values()))
    figures.add(distinct=distinct, by_shard={shard: len(found) for shard, found in names.items()})
    assert distinct >= LEAST_KERNELS


@pytest.mark.parametrize("modes", ["all_modes"])
def test_most_kernels_load_without_their_modules(survey, figures, modes):
    logs = [survey[shard, modes].log for shard in SHARDS]
    assert all("LAUNCH" in log for log in logs)
    whole = [line for log in logs for line in log.splitlines() if "its whole module" in line]
    figures.add(whole=[line[-200:] for line in whole])
    assert not [line for line in whole if "did not load alone" in line]
    assert len(whole) < LEAST_KERNELS / 2


@pytest.mark.parametrize("modes", ["all_modes"])  # Has the survey cover every shard.
def test_no_step_was_left_out(survey, modes):
    """A step that fails or varies without the tracer proves nothing, and needs mending."""
    unusable = [
        f"{shard}.{name}: {step.error}"
        for shard in SHARDS
        for name, step in survey[shard, NATIVE].steps.items()
        if step.error
    ]
    assert not unusable, "\n".join(unusable)
