"""Delays as the GPU's own clock sees them."""

import itertools
import json
import signal

import pytest

from bench import process, product
from tests.gpu.tracer import facts, program, succeeded

pytestmark = pytest.mark.delays

CTAS, WARPS, VISITS = 4, 12, 4
SLACK_NS = 5_000  # For the probe itself, with twelve warps on the SM.


@pytest.fixture
def delayed(tmp_path, cache):
    def run(command, *options, env=None):
        trace = [product.WARPLENS, "trace", "-i", "random_delay", "-o", tmp_path / "out", *options]
        return process.run([*trace, "--", *command], {"WARPLENS_CACHE_DIR": cache, **(env or {})})

    return run


@pytest.fixture
def times(delayed):
    """Nanoseconds by (CTA, warp, visit): the least of two runs, as other processes take turns."""

    def measure(case, *options):
        if "--delay-load-path" not in options:
            options = ("--delay-patterns", "STS.U8", "--delay-enable-prob", "1", *options)
        runs = [facts(succeeded(delayed(program("delays", case), *options))) for _ in range(2)]
        places = itertools.product(range(CTAS), range(WARPS), range(VISITS))
        return {place: min(run[f"ns{i}"] for run in runs) for i, place in enumerate(places)}

    return measure


def assert_only_these_stall(measured, length_ns, is_target, figures):
    stalled = [ns for place, ns in measured.items() if is_target(*place[:2])]
    others = [ns for place, ns in measured.items() if not is_target(*place[:2])]
    figures.add(asked=length_ns, stalled=[min(stalled), max(stalled)], others=max(others))
    assert min(stalled) >= length_ns
    assert max(stalled) < length_ns + SLACK_NS
    assert max(others) < SLACK_NS


@pytest.mark.parametrize(
    ("option", "value", "length_ns", "warps"),
    [
        ("--delay-warpgroup-id", "1", 50_000, range(4, 8)),
        ("--delay-warpgroup-ids", "0,2", 3_000_000, [0, 1, 2, 3, 8, 9, 10, 11]),
        ("--delay-warp-mask", "0o4002", 20_000, [1, 11]),
    ],
)
def test_only_the_chosen_warps_stall(times, figures, option, value, length_ns, warps):
    measured = times("timed_stores", option, value, "--delay-ns", length_ns)
    assert_only_these_stall(measured, length_ns, lambda _, warp: warp in warps, figures)


def test_one_cta_of_each_cluster_stalls(times, figures):
    options = ["--delay-mode", "cluster_fixed", "--delay-cluster-cta-id", "3", "--delay-ns", 30_000]
    measured = times("timed_cluster_stores", *options)
    assert_only_these_stall(measured, 30_000, lambda cta, _: cta % 2 == 1, figures)


def test_a_replay_repeats_each_random_delay(times, figures, tmp_path):
    dump = tmp_path / "delays.json"
    lengths = ["--delay-min-ns", 10_000, "--delay-ns", 200_000]
    first = times("timed_stores", *lengths, "--seed", "7", "--delay-dump-path", dump)
    replayed = times("timed_stores", "--delay-load-path", dump)
    reseeded = times("timed_stores", *lengths, "--seed", "8")
    worst = max(abs(first[place] - replayed[place]) for place in first)
    figures.add(shortest=min(first.values()), longest=max(first.values()), worst_replay=worst)
    assert 10_000 <= min(first.values()) < 30_000
    assert 180_000 < max(first.values()) < 200_000 + SLACK_NS
    assert worst < SLACK_NS
    assert sum(abs(first[place] - reseeded[place]) > SLACK_NS for place in first) > len(first) / 2
    by_visit = [[first[0, warp, visit] for visit in range(VISITS)] for warp in range(WARPS)]
    assert all(max(visits) - min(visits) > SLACK_NS for visits in by_visit)


@pytest.mark.parametrize(("kind", "opcode"), [("bulk", "UBLKCP"), ("async", "LDGSTS")])
def test_a_slowed_copy_is_late_while_its_warp_runs_on(delayed, figures, tmp_path, kind, opcode):
    command, dump = program("delays", f"timed_{kind}_copy"), tmp_path / "delays.json"
    survey = ["--delay-patterns", opcode, "--delay-enable-prob", "0", "--delay-ns", 20_000]
    usual = facts(succeeded(delayed(command, *survey, "--delay-dump-path", dump)))
    config = json.loads(dump.read_text())
    (kernel,) = config["kernels"].values()
    (point,) = kernel["instrumentation_points"].values()
    point.update(on=True, method="slow")
    dump.write_text(json.dumps(config))
    slowed = facts(succeeded(delayed(command, "--delay-load-path", dump)))
    figures.add(usual=usual, slowed=slowed)
    in_flight = [run[f"{kind}1"] - run[f"{kind}0"] for run in (usual, slowed)]
    assert in_flight[1] > in_flight[0] + 2_000


def test_the_dump_outlasts_a_hang(delayed, tmp_path):
    dump = tmp_path / "delays.json"
    options = ["--delay-ns", "1000", "--delay-dump-path", dump, "--kernel-timeout-s", "1"]
    ended = delayed(
        program("races", "hang_arrive_count_buggy"), *options, env={"CASE_TIMEOUT_S": "20"}
    )
    assert ended.status in (-signal.SIGTERM, 128 + signal.SIGTERM), ended.describe()
    names = [kernel["kernel_name"] for kernel in json.loads(dump.read_text())["kernels"].values()]
    assert names == ["hang_arrive_count_buggy"]


def test_delays_and_records_go_together(tracer):
    env = {"WARPLENS_DELAY_NS": "2000", "WARPLENS_DELAY_ENABLE_PROB": "1"}
    command = program("clean_specialized_gemm", "fixed")
    tracer.trace(command, "mem_addr_trace,random_delay", env=env).assert_complete()
