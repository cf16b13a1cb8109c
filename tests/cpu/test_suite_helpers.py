"""How the GPU suite reads its workers and Nsight Compute."""

import json

import pytest

from bench.product import Summary
from tests.gpu.libraries.survey import ShardRun, StepResult, differences, read_steps
from tests.gpu.nsight import Executed, parse_source_page


def trace(kernel, state="complete", reason=""):
    return Summary(kernel, 0, state, reason, 1, {}, [])


def test_crashed_step_gets_the_files_that_no_earlier_step_wrote():
    events = [
        {"starting": "add"},
        {"finished": "add", "digest": "ab", "files": ["one"]},
        {"starting": "sort"},
    ]
    output = "".join(f"a line of the log\nEVENT {json.dumps(event)}\n" for event in events)
    assert read_steps(output, ["one", "two"]) == {
        "add": StepResult(digest="ab", files=["one"]),
        "sort": StepResult(error="crashed", files=["two"]),
    }


def test_differences_name_the_step_and_its_kernel():
    names = ["same", "changed", "fell_back", "untraced", "missing"]
    native = ShardRun({name: StepResult("ab") for name in names})
    native.steps["unusable"] = StepResult(error="two runs differ")
    traced = ShardRun(
        {
            "same": StepResult("ab", traces=[trace("add")]),
            "changed": StepResult("cd", traces=[trace("sort")]),
            "fell_back": StepResult("ab", traces=[trace("gemm", "native", "too large")]),
            "untraced": StepResult("ab"),
        }
    )
    assert differences(native, traced) == [
        "changed: differs (sort)",
        "fell_back: gemm is native: too large",
        "untraced: left no trace",
        "missing: was not reached (no kernel)",
    ]


def test_source_page_is_read_up_to_the_next_kernel():
    page = (
        '"Kernel Name","vecadd(const float *, int)",\n'
        '"Address","Source","Instructions Executed","Predicated-On Thread Instructions Executed"\n'
        '"0x7f00","      LDC R1, c[0x0][0x28]","1,024","32,768"\n'
        '"0x7f10","@P0   EXIT","4","0"\n'
        '"Kernel Name","other",\n'
        '"0x8f00","NOP","0","0"\n'
    )
    assert parse_source_page(page) == [
        Executed("LDC R1, c[0x0][0x28]", 1024, 32768),
        Executed("@P0   EXIT", 4, 0),
    ]


def test_output_with_no_source_page_is_an_error():
    with pytest.raises(ValueError, match="no source table"):
        parse_source_page("==ERROR== no such report")
