"""However a kernel is launched, each launch gets one complete file with its own records."""

import re
from collections import Counter

import pytest

from bench import product
from tests.gpu.tracer import ALL_MODES, by_active_lane, program

CASES = [
    "runtime_api",
    "driver_api",
    "per_thread_stream",
    "function_attributes",
    "cooperative",
    "clusters",
    "programmatic_dependency",
    "captured_graph",
    "built_graph",
    "child_graph",
    "graph_node_updated",
    "graph_updated",
    "child_graph_replaced",
    "graph_with_packed_arguments",
    "conditional_graph",
    "threads",
    "long_queue",
    "streams_that_meet",
    "contexts",
    "devices",
    "modules_sharing_a_name",
    "module_reloaded",
    "library_reloaded",
    "device_reset",
    "fork_after_launch",
    "fork_before_launch",
    "exit_without_synchronising",
]


def announced_marks(output):
    """(kernel, value, threads) of each launch; see programs/marks.cuh."""
    found = re.findall(r"MARK (\w+) (\d+) (\d+)", output)
    return Counter((kernel, int(value), int(threads)) for kernel, value, threads in found)


def recorded_mark(trace):
    stored = Counter(
        value
        for record in trace.records("mem_value_trace", "STG")
        for (value,) in by_active_lane(record, "values").values()
    )
    assert len(stored) == 1, f"{trace.path.name} stores {dict(stored)}"
    return (trace.summary.kernel, *stored.popitem())


def assert_marks_match(run):
    run.assert_complete()
    recorded, announced = Counter(map(recorded_mark, run.traces)), announced_marks(run.output)
    assert recorded == announced, f"lost {announced - recorded}, stray {recorded - announced}"


@pytest.mark.parametrize("case", CASES)
def test_traced(tracer, case):
    command = program("launches", case)
    tracer.native(command)
    assert_marks_match(tracer.trace(command, "mem_value_trace"))


def test_cooperative_launch_keeps_its_occupancy_with_every_probe(tracer):
    run = tracer.trace(program("launches", "cooperative"), ALL_MODES, trace_format="wlt")
    run.assert_complete()


def test_refused_launch_keeps_its_error_and_has_no_complete_trace(tracer):
    run = tracer.trace(program("launches", "refused_launch"), "mem_value_trace")
    run.traces = [trace for trace in run.traces if trace.summary.state == "complete"]
    assert_marks_match(run)


def test_eager_module_loading(tracer):
    command = program("launches", "runtime_api", "captured_graph", "modules_sharing_a_name")
    assert_marks_match(
        tracer.trace(command, "mem_value_trace", env={"CUDA_MODULE_LOADING": "EAGER"})
    )


def test_filters_select_by_substring_and_launch_ids_count_every_kernel(tracer):
    command = program("launches", "runtime_api", "clusters", "function_attributes")
    run = tracer.trace(command, "mem_value_trace", filters="any_clu,through")
    run.assert_complete()
    assert {trace.summary.launch_id: trace.summary.kernel for trace in run.traces} == {
        4: "any_cluster",
        5: "mark_through_shared",
        6: "mark_through_shared",
    }


def test_filter_that_matches_nothing_writes_no_trace(tracer):
    command = program("launches", "runtime_api", "captured_graph", "built_graph")
    assert tracer.trace(command, "reg_trace", filters="no_such_kernel").traces == []


def test_pytorch_step_with_a_captured_cublas_graph(tracer):
    command = [product.PYTHON, product.WORKLOADS / "torch_mix.py"]
    run = tracer.trace(command, "mem_value_trace", trace_format="wlt", limit_s=120)
    run.assert_complete()
    # Eager, warming up, and two replays.
    assert sum("softmax" in trace.summary.kernel.lower() for trace in run.traces) == 4
