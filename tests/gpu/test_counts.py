"""opcode_only agrees with Nsight Compute on every instruction."""

import shutil
from collections import Counter

import pytest

from bench import process
from tests.gpu.nsight import parse_source_page
from tests.gpu.tracer import active_lanes, opcode, program

KERNELS = {
    "vecadd": program("vecadd", 10000, 256, 1),
    "tiled_sgemm": program("tiled_sgemm", 40, 1),
    "indirect_branch": program("kernels", "indirect_branch"),
    "full_block": program("kernels", "full_block"),
}

# Only one profiler can use a GPU's counters at a time.
pytestmark = pytest.mark.xdist_group("nsight")


def profile(tracer, figures, command):
    ncu = shutil.which("ncu") or shutil.which("ncu", path="/usr/local/cuda/bin")
    if not ncu:
        pytest.skip("Nsight Compute (ncu) is not installed")
    report = tracer.folder / "profile.ncu-rep"
    options = ["--clock-control", "none", "--section", "SourceCounters", "--export", report]
    collected = process.run([ncu, *options, *command])
    figures.add_text("ncu.txt", collected.describe() + "\n")
    if not report.exists():
        pytest.skip(f"Nsight Compute cannot profile here: {collected.describe(lines=4)}")
    page = tracer.native([ncu, "--import", report, "--page", "source", "--csv"])
    figures.add_text("ncu.txt", page)
    return parse_source_page(page)


@pytest.mark.parametrize("name", KERNELS)
def test_counts(tracer, figures, name):
    run = tracer.trace(KERNELS[name], "opcode_only")
    run.assert_complete()
    (trace,) = run.traces
    warps, threads = Counter(), Counter()
    for record in trace.records("opcode_only"):
        warps[record["opcode_id"]] += 1
        threads[record["opcode_id"]] += len(active_lanes(record))

    profiled = profile(tracer, figures, KERNELS[name])
    assert len(profiled) > max(warps)
    predicated_off, unexplained = {}, []
    for index, (sass, theirs) in enumerate(zip(trace.sass, profiled, strict=False)):
        assert opcode(sass) == opcode(theirs.sass)
        unrecorded = theirs.warps - warps[index]
        if threads[index] == theirs.threads and unrecorded > 0 and sass.startswith("@"):
            predicated_off[f"{index}: {sass}"] = unrecorded
        elif threads[index] != theirs.threads or unrecorded != 0:
            unexplained.append(f"{index}: {warps[index]} warps, {threads[index]} threads; {theirs}")

    figures.add(
        records=warps.total(),
        ncu_warp_instructions=sum(theirs.warps for theirs in profiled),
        active_lanes=threads.total(),
        ncu_predicated_on_thread_instructions=sum(theirs.threads for theirs in profiled),
        guard_false_in_every_lane=predicated_off,
        unexplained=unexplained,
    )
    assert not unexplained
