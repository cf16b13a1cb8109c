"""Choosing launches, call stacks, histograms, and several processes in one folder."""

import csv
import json
import shlex
from collections import Counter
from pathlib import Path

import pytest

from bench import product
from tests.gpu.test_launches import announced_marks, recorded_mark
from tests.gpu.tracer import Trace, TracedRun, opcode, program, succeeded

CALLERS = Path(__file__).parent / "libraries/callers.py"


def marks_by_launch(run):
    run.assert_complete()
    return {trace.summary.launch_id: recorded_mark(trace)[1] for trace in run.traces}


def test_profiler_calls_of_the_runtime_and_the_driver(tracer):
    env = {"WARPLENS_PROFILER_API": "1"}
    run = tracer.trace(program("launches", "profiled"), "mem_value_trace", env=env)
    assert marks_by_launch(run) == {1: 2, 3: 4}


def test_skip_and_count_reach_into_graph_replays(tracer):
    """Of three replays of three nodes, the first runs its twin and the last is traced in part."""
    env = {"WARPLENS_SKIP": "3", "WARPLENS_COUNT": "4"}
    run = tracer.trace(program("launches", "captured_graph"), "mem_value_trace", env=env)
    marks = marks_by_launch(run)
    assert sorted(marks) == [3, 4, 5, 6]
    assert {marks[3], marks[4], marks[5]} == {1, 2, 3}


def test_graphs_give_their_results_when_no_launch_is_chosen(tracer):
    cases = ["captured_graph", "child_graph", "graph_node_updated", "conditional_graph"]
    run = tracer.trace(program("launches", *cases), "reg_trace", env={"WARPLENS_SKIP": "9999"})
    assert run.traces == []
    assert "no launch was chosen" in run.output


def test_nvtx_range_and_python_stacks_under_pytorch_and_triton(tracer):
    env = {"WARPLENS_NVTX_RANGE": "step", "CUTRACER_CPU_CALLSTACK": "auto_gil"}
    run = tracer.trace([product.PYTHON, CALLERS], "opcode_only", env=env, limit_s=120)
    run.assert_complete()
    assert len(run.traces) == 2
    for kernel, caller in [("elementwise", "with_pytorch"), ("doubled", "with_triton")]:
        metadata = run.of_kernel(kernel).metadata
        # CUTracer's schema for this line has no other name for a Python stack.
        assert metadata["cpu_callstack_source"] == "pytorch"
        ours = [frame for frame in metadata["cpu_callstack"] if CALLERS.name in frame]
        assert [frame.split(" in ")[-1] for frame in ours] == ["<module>", "main", "step", caller]


def test_native_stacks_in_headers_and_events(tracer):
    env = {"CUTRACER_KERNEL_EVENTS": "dedup"}
    (trace,) = tracer.trace(program("launches", "clocked"), "opcode_only", env=env).traces
    frames = trace.metadata["cpu_callstack"]
    assert not any("libwarplens" in frame for frame in frames)
    assert any(frame.endswith("/launches)") for frame in frames), frames
    (events,) = trace.path.parent.glob("cutracer_kernel_events_*")
    definition, launch = map(json.loads, events.read_text().splitlines())
    assert definition["frames"] == frames
    assert launch["callstack_id"] == definition["callstack_id"]


def test_histogram_counts_the_instructions_between_clock_reads(tracer):
    env = {"CUTRACER_ANALYSIS": "proton_instr_histogram", "WARPLENS_MIRROR_LOG": "auto"}
    run = tracer.trace(program("launches", "clocked"), "mem_addr_trace", env=env)
    (trace,) = run.traces
    opening, closing = [at for at, sass in enumerate(trace.sass) if "SR_CLOCKLO" in sass]
    expected = Counter(map(opcode, trace.sass[opening:closing]))
    path = trace.path.with_name(trace.path.stem + "_hist.csv")
    _, *rows = csv.reader(path.read_text().splitlines())
    assert sorted(rows) == [
        [warp, "0", name, str(count)] for warp in "01" for name, count in sorted(expected.items())
    ]
    assert f"Histogram data dumped to {path}" in run.output


@pytest.mark.parametrize("line", ["{0} & {0} && wait $!", "{0} && {0}"], ids=["at_once", "in_turn"])
def test_two_processes_in_one_folder_both_give_whole_traces(tracer, line):
    command = shlex.join(map(str, program("launches", "runtime_api")))
    run = tracer.trace(["sh", "-c", line.format(command)], "mem_value_trace")
    run.assert_complete()
    assert Counter(map(recorded_mark, run.traces)) == announced_marks(run.output)
    assert run.output.count("PASS runtime_api") == 2


def test_ranks_get_folders_of_their_own(tracer):
    command, folder = program("launches", "clocked"), tracer.folder / "job"
    ranks = [
        tracer.start(command, "opcode_only", folder, env={"RANK": rank, "WORLD_SIZE": "2"})
        for rank in "01"
    ]
    output = "".join(map(succeeded, [rank.finish() for rank in ranks]))
    first, second = paths = product.trace_files(folder)
    TracedRun(output, [Trace(path) for path in paths]).assert_complete()
    assert (first.parent.name, second.parent.name) == ("rank0", "rank1")
    assert first.name == second.name
