"""The GPU suite's oracle computes the right results, and notices a trace that is wrong."""

import os
import re
import subprocess
from collections import defaultdict

import pytest

from tests.gpu import oracle

ADDRESSES = {"a": 0x7F00_FFFF_FF00, "b": 0x7F02_0000_0000, "c": 0x7F03_0000_0000}


def compiled_sass(name):
    binary = f"{os.environ['WARPLENS_BUILD_DIR']}/programs/{name}"
    listing = subprocess.check_output(
        [os.environ["WARPLENS_CUOBJDUMP"], "-sass", binary], text=True
    )
    return re.findall(r"/\*[0-9a-f]{4}\*/\s+(.*?;)", listing)


@pytest.mark.parametrize("problem", [oracle.vecadd(100, 80), oracle.tiled_sgemm(21)], ids=str)
def test_simulation_of_the_compiled_kernel_gives_the_known_result(problem):
    steps = oracle.expected_steps(problem, compiled_sass(problem.name), ADDRESSES)
    addresses = {step.address for thread in steps.values() for step in thread}
    assert addresses >= {ADDRESSES["c"] + 4 * i for i in range(len(problem.c))}


def test_simulation_of_another_kernel_is_refused():
    doubling = [
        re.sub(r"FADD (\w+), (\w+), \w+", r"FADD \1, \2, \2", s) for s in compiled_sass("vecadd")
    ]
    with pytest.raises(AssertionError):
        oracle.expected_steps(oracle.vecadd(100, 80), doubling, ADDRESSES)


@pytest.fixture
def launch():
    """A faithful trace of vecadd on 20 threads, with the keys of every mode in each record."""
    sass = compiled_sass("vecadd")
    steps = oracle.expected_steps(oracle.vecadd(20, 32), sass, ADDRESSES)
    by_instruction = defaultdict(dict)
    for (_, lane), thread in steps.items():
        for step in thread:
            by_instruction[step.index][lane] = step

    def record(index, lanes):
        def column(value, blank=0):
            return [value(lanes[lane]) if lane in lanes else blank for lane in range(32)]

        regs, uregs = (re.findall(rf"\b{kind}(\d+)", sass[index]) for kind in ("R", "UR"))
        return {
            "type": "mem_value_trace",
            "warp": 0,
            "opcode_id": index,
            "active_mask": hex(sum(1 << lane for lane in lanes)),
            "regs_indices": list(map(int, regs)),
            "regs": [column(lambda step, n=n: step.registers.get(f"R{n}", 0)) for n in regs],
            "uregs_indices": list(map(int, uregs)),
            "uregs": [lanes[min(lanes)].registers.get(f"UR{n}", 0) for n in uregs],
            "addrs": column(lambda step: step.address),
            "values": column(lambda step: step.values, [0]),
        }

    records = [record(*item) for item in sorted(by_instruction.items())]
    return records, sass, steps


def accesses(records):
    return [record for record in records if record["addrs"][0]]


def test_faithful_trace_passes(launch):
    records, sass, steps = launch
    assert oracle.check_registers(records, sass, steps) > 20 * 10
    assert oracle.check_accesses(accesses(records), sass, steps) == 20 * 3


@pytest.mark.parametrize("lane", [3, 25], ids=["active", "inactive"])
def test_wrong_register_fails(launch, lane):
    records, sass, steps = launch
    accesses(records)[-1]["regs"][-1][lane] += 1
    with pytest.raises(AssertionError):
        oracle.check_registers(records, sass, steps)


@pytest.mark.parametrize("lane", [3, 25], ids=["active", "inactive"])
@pytest.mark.parametrize(("key", "wrong"), [("addrs", 4), ("values", [4])])
def test_wrong_access_fails(launch, key, wrong, lane):
    records, sass, steps = launch
    accesses(records)[-1][key][lane] = wrong
    with pytest.raises(AssertionError):
        oracle.check_accesses(accesses(records), sass, steps)


def test_lost_record_fails(launch):
    records, sass, steps = launch
    with pytest.raises(AssertionError, match="path of warp 0"):
        oracle.check_registers(records[:-1], sass, steps)
