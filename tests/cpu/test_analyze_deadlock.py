"""`analyze deadlock` on traces recorded on an H100, on the peer's, and on made-up ones."""

import json
import os
import random
from collections import defaultdict
from pathlib import Path

import pytest

from bench import process
from bench.product import ROOT
from tests.cpu.test_peer import convert
from tests.gpu.races import hangs
from tests.gpu.races.report import CLEAN, FINDINGS, UNCHECKED, Report

SHARED = ROOT.parent / "shared"
SPIN = ["SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR4], RZ ;", "@!P0 BRA 0x0 ;", "EXIT ;"]
BARRIERS = ["BAR.SYNC.DEFER_BLOCKING 0x0 ;", "BAR.SYNC.DEFER_BLOCKING 0x1, 0x40 ;", "EXIT ;"]


def write_trace(folder, code, threads, steps):
    """One CTA's reg_trace in the peer's form. A step is (warp, opcode_id, seconds[, lanes])."""
    metadata = {
        "type": "kernel_metadata",
        "mangled_name": "k",
        "unmangled_name": "k",
        "kernel_checksum": "1",
        "sm_family": 90,
        "grid": [1, 1, 1],
        "block": [threads, 1, 1],
        "instrument_modes": ["reg_trace"],
        "instructions": {str(index): {"sass": sass} for index, sass in enumerate(code)},
    }
    records = [
        {
            "type": "reg_trace",
            "ctx": "0x1",
            "grid_launch_id": 0,
            "cta": [0, 0, 0],
            "warp": warp,
            "opcode_id": opcode_id,
            "pc": hex(16 * opcode_id),
            "active_mask": f"{lanes[0] if lanes else 0xFFFFFFFF:#010x}",
            "regs": [],
            **({"uregs": [0x400], "uregs_indices": [4]} if "UR4" in code[opcode_id] else {}),
            "timestamp": int(1e9 * (1 + seconds)),
            "trace_index": index,
        }
        for index, (warp, opcode_id, seconds, *lanes) in enumerate(steps)
    ]
    path = folder / "kernel_1_iter0_k.ndjson"
    path.write_text("".join(json.dumps(line) + "\n" for line in [metadata, *records]))
    return path


def write_spin(folder, seconds):
    return write_trace(folder, SPIN, 32, [(0, i % 2, seconds * i / 100) for i in range(100)])


def as_ended_by_the_watchdog(trace):
    manifest = {
        "manifest_version": 1,
        "state": "incomplete",
        "reason": "a kernel hung, and the program was ended",
        "bytes": trace.stat().st_size,
        "records_by_type": {"reg_trace": len(trace.read_text().splitlines()) - 1},
        "kernel_checksum": "1",
        "instructions": {"pc": [], "function": [], "file": [], "line": []},
        "probed_after": {},
    }
    Path(f"{trace}.manifest.json").write_text(json.dumps(manifest))
    return trace


def interleave(queues, rng):
    """Keeps the order within each."""
    turns = [turn for queue in queues for turn in [iter(queue)] * len(queue)]
    rng.shuffle(turns)
    return [next(turn) for turn in turns]


@pytest.fixture
def analyze(tmp_path):
    def run(trace):
        warplens = Path(os.environ["WARPLENS_BUILD_DIR"]) / "bin/warplens"
        output = tmp_path / "report.json"
        options = ["--arch", "sm_90", "--format", "json", "-o", output]
        finished = process.run([warplens, "analyze", "deadlock", *options, trace])
        assert output.exists(), finished.describe()
        return finished.status, Report.read(output), json.loads(output.read_text())["traces"]

    return run


@pytest.mark.parametrize("kernel", hangs.ALL)
def test_recorded_hang_is_reported_at_its_line_with_its_cause(analyze, kernel):
    trace = ROOT / f"tests/recorded/hangs/{kernel}.wlt"
    assert trace.exists(), f"{trace} is missing; scripts/record.sh records it"
    status, report, (traced,) = analyze(trace)
    hangs.ALL[kernel].assert_found(report)
    assert status == FINDINGS
    assert traced["summary"]["is_potential_hang"]


# The spin on a lock left too many records to shuffle quickly.
@pytest.mark.parametrize("kernel", sorted(set(hangs.ALL) - {"hang_lock_kept_buggy"}))
def test_the_order_of_clusters_does_not_matter(analyze, tmp_path, kernel):
    trace = convert(ROOT / f"tests/recorded/hangs/{kernel}.wlt", tmp_path / "t.ndjson")
    first, *lines = trace.read_text().splitlines(keepends=True)
    shape = json.loads(first).get("cluster_dim", [1, 1, 1])
    rings = defaultdict(list)
    for line in lines:
        cta = zip(json.loads(line)["cta"], shape, strict=True)
        rings[tuple(at // max(size, 1) for at, size in cta)].append(line)
    queues = list(rings.values())
    backwards = [line for queue in reversed(queues) for line in queue]
    for order in [backwards, interleave(queues, random.Random(1))]:
        trace.write_text("".join([first, *order]))
        hangs.ALL[kernel].assert_found(analyze(trace)[1])


def test_complete_traces_are_clean(analyze):
    status, report, traces = analyze(ROOT / "tests/recorded/reg_trace")
    report.assert_clean()
    assert status == CLEAN
    assert traces[0]["summary"]["status_counts"]["EXITED"] == 4


def test_a_lasting_spin_is_a_hang(analyze, tmp_path):
    status, report, (trace,) = analyze(write_spin(tmp_path, seconds=2))
    assert status == FINDINGS, report.summary()
    assert "0x400" in report.findings[0]["message"]
    assert [(loop["signature"], loop["warps"]) for loop in trace["loops"]] == [("0x0,0x10", [0])]


def test_a_trace_that_is_cut_in_a_short_spin_proves_nothing(analyze, tmp_path):
    status, report, (trace,) = analyze(write_spin(tmp_path, seconds=0.01))
    assert status == UNCHECKED
    assert "proves no hang" in report.unchecked[0]["reason"]
    assert trace["summary"]["status_counts"]["LOOPING"] == 1


@pytest.mark.parametrize("records", [7, 8, 20])
def test_a_watched_spin_needs_few_rounds_if_they_lasted(analyze, tmp_path, records):
    def status(seconds):
        steps = [(0, i % 2, seconds * i / records) for i in range(records)]
        return analyze(as_ended_by_the_watchdog(write_trace(tmp_path, SPIN, 32, steps)))[0]

    assert (status(seconds=3), status(seconds=0.01)) == (FINDINGS, UNCHECKED)


@pytest.mark.parametrize("seed", range(4))
def test_halves_of_a_watched_warp_may_spin_in_any_order(analyze, tmp_path, seed):
    halves = [[(0, i % 2, 0, lanes) for i in range(130)] for lanes in (1, 0xFFFFFFFE)]
    steps = interleave(halves, random.Random(seed))[:200]
    assert analyze(as_ended_by_the_watchdog(write_trace(tmp_path, SPIN, 32, steps)))[0] == FINDINGS


def test_a_watched_warp_that_has_left_its_wait_is_not_blocked_there(analyze, tmp_path):
    code = [*SPIN[:2], "BRA 0x20 ;"]
    steps = [(0, i % 2, 0) for i in range(9)] + [(0, 2, 0)] * 50
    trace = as_ended_by_the_watchdog(write_trace(tmp_path, code, 32, steps))
    assert analyze(trace)[0] == UNCHECKED


@pytest.mark.parametrize(
    ("steps", "status"),
    [
        pytest.param([(0, 0, 0), (1, 1, 0)], FINDINGS, id="at different barriers"),
        pytest.param([(0, 0, 0), (1, 0, 0)], UNCHECKED, id="at the same one"),
        pytest.param([(0, 0, 0), (1, 0, 0), (1, 1, 0)], UNCHECKED, id="one has just left it"),
        pytest.param([(0, 0, 0)], UNCHECKED, id="one has no record yet"),
    ],
)
def test_only_barriers_that_cannot_complete_are_a_hang(analyze, tmp_path, steps, status):
    assert analyze(write_trace(tmp_path, BARRIERS, 64, steps))[0] == status


@pytest.mark.skipif(not SHARED.exists(), reason="the peer's traces are absent")
@pytest.mark.parametrize("folder", ["reg_trace", "reg_trace_zstd", "opcode_only"])
def test_the_peers_whole_traces_are_clean(analyze, folder):
    assert analyze(SHARED / "peer-traces" / folder)[0] == CLEAN


@pytest.mark.skipif(not SHARED.exists(), reason="the peer's samples are absent")
def test_the_peers_cut_off_sample_is_unchecked(analyze):
    status, _, (trace,) = analyze(SHARED / "peer-samples/reg_trace_sample.ndjson")
    assert status == UNCHECKED
    assert trace["summary"]["trace_appears_truncated"]
