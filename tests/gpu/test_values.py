"""Every thread's path, registers, addresses and values equal those of a simulation."""

import pytest

from bench import product
from tests.gpu import oracle
from tests.gpu.tracer import ALL_MODES, Trace, facts, program

# At 16, a warp's two rows are neighbours, so its addresses follow one stride.
PROBLEMS = [oracle.vecadd(1000, 80), *map(oracle.tiled_sgemm, (32, 16, 21))]


def check(problem, trace, output, modes):
    assert (trace.metadata["grid"], trace.metadata["block"]) == (problem.grid, problem.block)
    steps = oracle.expected_steps(problem, trace.sass, facts(output))
    compared = {}
    for mode in modes.split(","):
        if mode == "opcode_only":
            compared[mode] = sum(1 for _ in oracle.pair_up(trace.records(mode), steps))
        elif mode == "reg_trace":
            compared[mode] = oracle.check_registers(trace.records(mode), trace.sass, steps)
        else:
            accesses = trace.records(mode, "(LD|ST)[GS]")
            compared[mode] = oracle.check_accesses(accesses, trace.sass, steps)
    return compared


@pytest.mark.parametrize("modes", product.MODES)
@pytest.mark.parametrize("problem", PROBLEMS, ids=str)
def test_one_mode(tracer, figures, problem, modes):
    run = tracer.trace(program(problem.name, *problem.arguments), modes)
    run.assert_complete()
    (trace,) = run.traces
    figures.add(compared=check(problem, trace, run.output, modes))


@pytest.mark.parametrize("trace_format", product.SUFFIXES)
@pytest.mark.parametrize("problem", PROBLEMS[-2:], ids=str)
def test_all_modes_in_each_format(tracer, figures, problem, trace_format):
    command = program(problem.name, *problem.arguments)
    run = tracer.trace(command, ALL_MODES, trace_format=trace_format)
    run.assert_complete()
    (trace,) = run.traces
    converted = tracer.folder / "converted.ndjson"
    tracer.native([product.WARPLENS, "convert", trace.path, converted])
    figures.add(compared=check(problem, Trace(converted), run.output, ALL_MODES))
