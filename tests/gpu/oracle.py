"""What a trace of vecadd or tiled_sgemm must hold, worked out from their inputs alone."""

import re
import struct
from collections import defaultdict
from dataclasses import dataclass

from tests.gpu.simulator import float_bits, simulate
from tests.gpu.tracer import active_lanes, by_active_lane


@dataclass(frozen=True)
class Problem:
    """A workload's arguments, and the launch, inputs and result that its source implies."""

    name: str
    arguments: list[int]
    grid: list[int]
    block: list[int]
    a: list[float]
    b: list[float]
    c: list[float]

    def __str__(self):
        return f"{self.name}_{self.arguments[0]}"


def vecadd(n, threads):
    a = [i % 1024 for i in range(n)]
    b = [0.5 * (i % 7) for i in range(n)]
    c = [x + y for x, y in zip(a, b, strict=True)]
    return Problem("vecadd", [n, threads, 1], [-(-n // threads), 1, 1], [threads, 1, 1], a, b, c)


def tiled_sgemm(n):
    a = [i % 7 - 3 for i in range(n * n)]
    b = [i % 5 - 2 for i in range(n * n)]
    c = [sum(a[i // n * n + k] * b[k * n + i % n] for k in range(n)) for i in range(n * n)]
    tiles = -(-n // 16)
    return Problem("tiled_sgemm", [n, 1], [tiles, tiles, 1], [16, 16, 1], a, b, c)


def expected_steps(problem, sass, addresses):
    """Simulates the launch, and checks the simulation against the problem's known result."""

    def cells(name):
        values = getattr(problem, name)
        return {addresses[name] + 4 * i: float_bits(value) for i, value in enumerate(values)}

    memory = cells("a") | cells("b")
    parameters = struct.pack("<3Qi", *(addresses[name] for name in "abc"), problem.arguments[0])
    steps = simulate(sass, problem.grid, problem.block, parameters, memory)
    assert memory == cells("a") | cells("b") | cells("c")
    return steps


def pair_up(records, steps, keep=lambda _step: True):
    """Yields (record, lane, step), once each thread's records follow the simulated path."""
    recorded = defaultdict(list)
    for record in records:
        for lane in active_lanes(record):
            recorded[record["warp"], lane].append(record)
    assert not recorded.keys() - steps.keys(), "records of threads that do not exist"
    for (warp, lane), all_steps in steps.items():
        kept = list(filter(keep, all_steps))
        path = [record["opcode_id"] for record in recorded[warp, lane]]
        assert path == [step.index for step in kept], f"path of warp {warp}, lane {lane}"
        for record, step in zip(recorded[warp, lane], kept, strict=True):
            yield record, lane, step


def check_registers(records, sass, steps):
    """Returns how many recorded values were compared."""
    for record in records:
        names = {f"R{number}" for number in record.get("regs_indices", [])}
        names |= {f"UR{number}" for number in record.get("uregs_indices", [])}
        assert names >= set(re.findall(r"\bU?R\d+", sass[record["opcode_id"]])), record
        inactive = set(range(32)) - set(active_lanes(record))
        assert not any(column[lane] for column in record["regs"] for lane in inactive), record

    compared = 0
    for record, lane, step in pair_up(records, steps):
        lanes = zip(record.get("regs_indices", []), record["regs"], strict=True)
        uniform = zip(record.get("uregs_indices", []), record.get("uregs", []), strict=True)
        seen = [("RZ" if number == 255 else f"R{number}", values[lane]) for number, values in lanes]
        seen += [("URZ" if number == 63 else f"UR{number}", value) for number, value in uniform]
        for name, value in seen:
            if name in step.registers:
                compared += 1
                assert value == step.registers[name], (
                    f"{name} of warp {record['warp']}, lane {lane} before {sass[step.index]}"
                )
    return compared


def check_accesses(records, sass, steps):
    """Checks records of either memory mode. Returns how many lanes' accesses were compared."""
    for record in records:
        for key in record.keys() & {"addrs", "values"}:
            by_active_lane(record, key)

    compared = 0
    for record, lane, step in pair_up(records, steps, lambda step: step.address is not None):
        where = f"warp {record['warp']}, lane {lane} at {sass[step.index]}"
        assert record["addrs"][lane] == step.address, where
        if record["type"] == "mem_value_trace":
            assert record["values"][lane] == step.values, where
        compared += 1
    return compared
