"""Self-checking programs that are hard to rewrite give the right result in every mode."""

import re
from dataclasses import dataclass

import pytest

from tests.gpu.tracer import ALL_MODES, MODE_SETS, program


@dataclass(frozen=True)
class Case:
    command: list
    launches: int
    executes: tuple[str, ...]  # Patterns that show the compiler made what the case is about.
    prints: tuple[str, ...] = ()


def kernels(case, *executes, launches=1):
    return Case(program("kernels", case), launches, executes)


def calls(build):
    cases = ["direct_calls", "recursion", "pointer_calls", "virtual_calls", "print", "variables"]
    prints = ("thread 1 holds 701", "thread 33 holds 733")
    return Case(program(build, *cases), 8, ("CALL", "RET"), prints)


def corpus(case, twin, *executes):
    return Case(program(case, twin), 1, executes)


BUILDS = ["calls_plain", "calls_rdc", "calls_debug", "calls_ptx"]
PIPELINE = ("USETMAXREG.DEALLOC", "USETMAXREG.TRY_ALLOC", "HGMMA", "UTMALDG", "SYNCS")

CASES = {
    "all_registers": kernels("all_registers", r"\bR25[0-4]\b", "STL"),
    "full_block": kernels("full_block", r"\bR6[01]\b"),
    "double_mma": kernels("double_mma", "DMMA"),
    "indirect_branch": kernels("indirect_branch", "BRX"),
    "divergent_warp": kernels("divergent_warp", "WARPSYNC", "SHFL"),
    "dynamic_stack": kernels("dynamic_stack", "STL", "LDL"),
    "no_parameters": kernels("no_parameters", "RED"),
    "large_parameters": kernels("large_parameters", "LDC", launches=3),
    "accesses": kernels("accesses", "LDSM", "LDGSTS", "ATOMS", "ATOMG", launches=14),
    **{build: calls(build) for build in BUILDS},
    # Both twins of this one are correct; the first keeps an HGMMA in flight across its waits.
    "pipeline_overlapped": corpus("clean_specialized_gemm", "buggy", *PIPELINE),
    "pipeline_drained": corpus("clean_specialized_gemm", "fixed", *PIPELINE),
    "tma_store": corpus("tma_store_no_proxy_fence", "fixed", "UTMASTG"),
    "bulk_store": corpus("bulk_store_reuse", "fixed", "UBLKCP"),
    "cluster_memory": corpus("dsmem_entry", "fixed", "UCGABAR_WAIT"),
    "named_barriers": corpus("named_bar_handoff", "fixed", "BAR.ARV"),
}

# The corpus's watchdog also counts the time spent rewriting.
ENV = {"CASE_TIMEOUT_S": "30"}


def assert_printed(case, output):
    for line in case.prints:
        assert output.count(line) == 1


@pytest.mark.parametrize("name", CASES)
def test_native(tracer, name):
    assert_printed(CASES[name], tracer.native(CASES[name].command, ENV))


@pytest.mark.parametrize("modes", MODE_SETS.values(), ids=MODE_SETS)
@pytest.mark.parametrize("name", CASES)
def test_traced(tracer, name, modes):
    case = CASES[name]
    run = tracer.trace(case.command, modes, env=ENV)
    assert_printed(case, run.output)
    run.assert_complete()
    assert len(run.traces) == case.launches

    summaries = [trace.summary for trace in run.traces]
    kinds = {kind for summary in summaries for kind, n in summary.records_by_type.items() if n}
    assert kinds == set(modes.split(","))
    if "opcode_only" in modes or "reg_trace" in modes:
        executed = "\n".join(sass for trace in run.traces for sass in trace.executed_sass())
        missing = [pattern for pattern in case.executes if not re.search(pattern, executed)]
        assert not missing


@pytest.mark.parametrize(
    ("filters", "traced"),
    [
        ("", {"store_pointer", "call_stored"}),
        ("store_pointer", {"store_pointer"}),
        ("call_stored", {"call_stored"}),
    ],
    ids=["both", "storer", "caller"],
)
@pytest.mark.parametrize("build", BUILDS)
def test_pointer_stored_by_one_kernel_is_called_by_another(tracer, build, filters, traced):
    run = tracer.trace(program(build, "stored_pointer"), ALL_MODES, filters=filters)
    run.assert_complete()
    assert {trace.summary.kernel for trace in run.traces} == traced


def test_kernel_with_no_room_for_a_parameter_runs_natively_and_says_why(tracer):
    run = tracer.trace(program("kernels", "no_room_for_a_parameter"), "opcode_only")
    (trace,) = run.traces
    assert (trace.summary.state, trace.summary.records) == ("native", 0)
    assert "parameter" in trace.summary.reason
