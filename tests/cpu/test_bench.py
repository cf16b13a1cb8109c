"""The benchmark's arithmetic, its handling of processes, and its command on fake programs."""

import json
import os
import random
import signal
import sys

import pytest

from bench import __main__ as command
from bench import disk, figures, peer, process, product, speed, subjects, trace_sizes
from bench.figures import Figure, at_least
from bench.measurement import Column, MeasurementError, Table, checked, checked_in_full


def test_process_reports_status_output_and_peak_memory():
    script = "import sys; held = b'x' * (300 << 20); print('out', flush=True); sys.exit('err')"
    finished = process.run([sys.executable, "-c", script])
    assert (finished.status, finished.output) == (1, "out\nerr\n")
    assert finished.peak_bytes > 300 << 20
    with pytest.raises(MeasurementError, match="err"):
        checked(finished)


def test_process_is_killed_at_its_limit():
    finished = process.run(["sleep", 600], limit_s=0.1)
    assert (finished.status, finished.timed_out) == (-signal.SIGKILL, True)


def test_limit_also_ends_a_child_in_another_session(tmp_path):
    os.mkfifo(tmp_path / "held")
    running = process.Running(
        ["sh", "-c", 'setsid sleep 600 >"$0" & wait', tmp_path / "held"], {}, 2
    )
    assert (tmp_path / "held").read_text() == ""  # Returns when the child is gone.
    assert running.finish().timed_out


def test_incomplete_trace_gives_no_figure(tmp_path):
    manifest = {"state": "incomplete", "reason": "the disk is full", "records": 5}
    (tmp_path / "cut.ndjson.manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(MeasurementError, match="the disk is full"):
        speed.record_count(tmp_path / "cut.ndjson")


def test_peer_compresses_each_frame_on_its_own(tmp_path):
    half_frame = random.Random(1).randbytes(peer.ZSTD_FRAME_BYTES // 2)
    (tmp_path / "text").write_bytes(half_frame * 6)
    assert peer.compressed_bytes(tmp_path / "text") == pytest.approx(3 * len(half_frame), rel=0.01)


def test_table_aligns_numbers_and_marks_absent_ones(capsys):
    table = Table("Title", [Column("name", "name"), Column("ms", "ms", ".1f")])
    table.add({"name": "a", "ms": 1.26})
    table.add({"name": "b"})
    assert capsys.readouterr().out == "\nTitle\nname        ms\na          1.3\nb            -\n"


def ending(status, line):
    return process.run(["sh", "-c", f"echo {line}; exit {status}"])


@pytest.mark.parametrize(("status", "result"), [(3, "PASS"), (4, "FAIL"), (1, "FAIL")])
def test_run_that_was_unchecked_or_wrong_gives_no_figure(status, result):
    with pytest.raises(MeasurementError):
        checked_in_full(ending(status, f"RESULT check={result}"))


def test_bounds_survive_ratios_and_means():
    assert figures.ratio(at_least(40), Figure(2)) == Figure(20, "at_least")
    assert figures.ratio(Figure(40), at_least(2)) == Figure(20, "at_most")
    assert figures.ratio(at_least(40), at_least(2)) is None
    assert figures.geometric_mean([at_least(2), Figure(8)]) == at_least(pytest.approx(4))
    assert figures.geometric_mean([at_least(2), Figure(8, "at_most")]) is None
    assert figures.geometric_mean([Figure(2), None]) is None
    assert [figures.reaches(at_least(n), 10) for n in (9, 11)] == [None, True]
    assert [figures.reaches(Figure(n, "at_most"), 10) for n in (9, 11)] == [False, None]


def test_column_shows_spread_or_bound():
    column = Column("ms", "ms", ".0f", spread=True)
    assert column.text(figures.cells("ms", figures.median_of([3, 50, 2]))) == "3 (2 to 50, n=3)"
    assert column.text(figures.cells("ms", at_least(7))) == ">7"


@pytest.mark.parametrize("workload", subjects.WORKLOADS.values(), ids=subjects.WORKLOADS)
def test_growth_is_tenfold_and_shares_a_size_with_check_speed(workload):
    small, large = workload.growth_sizes
    assert (large / small) ** workload.work_power == pytest.approx(10, rel=0.05)
    assert workload.size in (small, large)


def test_short_launch_grows_by_the_power_that_was_seen_and_within_the_disk():
    matmul = trace_sizes.WORKLOADS["triton_matmul"]
    known = (768, 1000)
    quarter_ms = trace_sizes.AIM_MS / 4
    assert matmul.next_size(1536, quarter_ms, 4000, 1000, known) == 3072
    assert matmul.next_size(1536, quarter_ms, 4000, trace_sizes.LARGEST_FILE_BYTES, known) <= 1536


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (("ndjson", 60, 10, 0.5), "met"),
        (("ndjson", 60, 6, 0.81), "met: disk"),
        (("ndjson", 60, 6, 0.79), "missed"),
        (("wlt", 60, 99, 0.9), "missed"),
        (("wlt", 49, 500, 0), "open: UNDER 50 ms"),
    ],
)
def test_trace_verdict(cell, expected):
    assert speed.verdict(*cell) == expected


def test_together_runs_every_script_and_keeps_a_failure(tmp_path):
    script = tmp_path / "a b.py"
    script.write_text("import sys; print('got', sys.argv[1]); sys.exit(int(sys.argv[1]))")
    together = product.WORKLOADS / "together.py"
    finished = process.run([sys.executable, together, f"'{script}' 1", f"'{script}' 0"])
    assert (finished.status, finished.output.splitlines()[1::2]) == (1, ["got 1", "got 0"])


class Bench:
    """Runs the benchmark's command, with fake_benchmarked.py for every program."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, arguments, status=0, **scene):
        (self.folder / "scene.json").write_text(json.dumps(scene))
        saved = self.folder / "figures.json"
        words = [*arguments.split(), "--folder", str(self.folder), "--json", str(saved)]
        assert command.main(words) == status
        self.report = json.loads(saved.read_text())

    def rows(self, table, key):
        return {row[key]: row for row in self.report[table]["rows"]}

    @property
    def log(self):
        return [json.loads(line) for line in (self.folder / "scene.log").read_text().splitlines()]


@pytest.fixture
def bench(tmp_path, monkeypatch):
    fake = (product.ROOT / "tests/cpu/fake_benchmarked.py").read_text()
    for role in ("warplens", "compute-sanitizer", "python", "vecadd", "tiled_sgemm"):
        (tmp_path / role).write_text(f"#!{sys.executable} -S\n{fake}")
        (tmp_path / role).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("FAKE_SCENE", str(tmp_path / "scene.json"))
    monkeypatch.setenv("WARPLENS_CACHE_DIR", "restored afterwards")
    monkeypatch.setattr(product, "WARPLENS", tmp_path / "warplens")
    monkeypatch.setattr(product, "PROGRAMS", tmp_path)
    monkeypatch.setattr(product, "PYTHON", str(tmp_path / "python"))
    monkeypatch.setattr(product, "open_gpu", lambda: "a fake GPU")
    monkeypatch.setattr(disk, "FILE_BYTES", 2 << 20)
    return Bench(tmp_path)


GEMM = "--parts check_speed --check-workloads gemm --repeats 1"


def test_check_speed_gives_ratios_and_both_means(bench):
    bench(
        "--parts check_speed --check-workloads vecadd gemm --repeats 1", ms={"vecadd:shared": 160}
    )
    ratios = bench.rows("against_racecheck", "workload")
    steady = {name: round(row["shared_steady"], 6) for name, row in ratios.items()}
    assert steady == {
        "vecadd": 2.5,
        "gemm": 40,
        "geometric mean (2)": 10,
        "with shared memory (1)": 40,
    }
    gemm = ratios["gemm"]
    assert (gemm["all_steady"], gemm["all_over_shared"]) == pytest.approx((10, 4))
    # Racecheck ran fewer steps of gemm, and as many of vecadd.
    assert gemm["shared_warm"] is None
    assert gemm["shared_warm_at_least"] > 0
    assert ratios["vecadd"]["shared_warm"] > 0
    assert bench.rows("fast_against_native", "workload")["gemm"]["fast_steady"] == 2


def test_one_slower_workload_misses_the_target_whatever_the_mean(bench):
    bench(
        f"{GEMM} --check-workloads vecadd gemm --settings shared racecheck",
        ms={"vecadd:shared": 500, "torch_gemm:shared": 0.1},
    )
    mean = bench.rows("against_racecheck", "workload")["geometric mean (2)"]
    assert (mean["shared_steady"] > 10, mean["verdict"]) == (True, "missed")


def test_priming_and_runs_that_fill_the_cache_give_no_process_time(bench):
    bench(f"{GEMM} shared_cold=2 --settings native shared_cold shared all")
    assert [entry[1:] for entry in bench.log] == [
        ["native", 1, None],
        ["all", 1, False],
        ["native", 6, None],
        ["shared", 6, False],
        ["shared", 6, False],
        ["shared", 6, True],
        ["all", 6, False],
        ["all", 6, True],
    ]
    rows = bench.rows("check_speed", "setting").values()
    counts = [(row["ms_samples"], row["process_s_samples"]) for row in rows]
    assert counts == [(5, 1), (10, 2), (5, 1), (10, 1)]
    assert [row["slowest_ms"] for row in rows] == [1, 10, 10, 40]


@pytest.mark.parametrize(
    ("scene", "flag"),
    [
        ({}, ""),
        ({"unchecked": ["shared"]}, "UNCHECKED: an unknown opcode"),
        ({"unchecked": ["shared"], "findings": True}, "UNCHECKED: an unknown opcode; findings"),
        ({"never_warm": ["torch_gemm:shared"]}, "the cache was not warm"),
    ],
)
def test_doubtful_run_is_flagged_and_meets_no_target(bench, scene, flag):
    bench(f"{GEMM} --settings shared racecheck", **scene)
    assert bench.rows("check_speed", "setting")["check shared, warm cache"]["flags"] == flag
    verdicts = {row["verdict"] for row in bench.report["against_racecheck"]["rows"]}
    assert verdicts == {"open" if flag else "met"}


def test_stopped_run_gives_bounds_and_is_not_repeated(bench):
    bench(
        f"{GEMM} racecheck=3 --settings shared racecheck --limit racecheck=3",
        hangs=["torch_gemm:racecheck"],
    )
    row = bench.rows("check_speed", "setting")["racecheck"]
    assert (row["ms"], row["process_s"], row["peak_mib"]) == (None, None, None)
    assert 0 < row["ms_at_least"] < row["process_s_at_least"] * 1000 == 3000
    ratio = bench.rows("against_racecheck", "workload")["gemm"]["shared_steady_at_least"]
    assert ratio == pytest.approx(row["ms_at_least"] / 10)
    assert [entry[:2] for entry in bench.log].count(["torch_gemm", "racecheck"]) == 1


def test_wrong_result_fails_the_command_and_leaves_no_mean(bench):
    arguments = f"{GEMM} --check-workloads vecadd gemm --settings shared racecheck"
    bench(arguments, status=1, wrong=["vecadd:shared"])
    assert "check=FAIL" in bench.report["check_speed"]["errors"][0]
    mean = bench.rows("against_racecheck", "workload")["geometric mean (2)"]
    assert (mean["shared_steady"], mean["verdict"]) == (None, "open")


def test_single_step_is_named_as_the_first(bench):
    bench(f"{GEMM} --settings shared racecheck --steps gemm:racecheck=1")
    row = bench.rows("against_racecheck", "workload")["gemm"]
    assert (row["shared_steady"], row["notes"]) == (pytest.approx(540), "racecheck's first step")


@pytest.mark.parametrize(
    ("baseline", "ours", "table"),
    [("racecheck", "shared", "against_racecheck"), ("native", "fast", "fast_against_native")],
)
def test_first_step_of_a_baseline_meets_no_target(bench, baseline, ours, table):
    bench(f"{GEMM} --settings {ours} {baseline} --steps {baseline}=1")
    assert {row["verdict"] for row in bench.report[table]["rows"]} == {"open"}


def test_together_gives_each_workload_its_own_steps_and_no_process(bench):
    bench(
        f"{GEMM} --check-workloads gemm training_step --settings all --together all --primed",
        ms={"torch_transformer:all": 70},
    )
    rows = bench.report["check_speed"]["rows"]
    assert [(row["ms"], row["process_s"]) for row in rows] == [(40, None), (70, None)]
    assert len(bench.log) == 2


def test_json_is_written_after_every_row(bench, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(subjects, "find_sanitizer", interrupt)
    with pytest.raises(KeyboardInterrupt):
        bench(f"{GEMM} --settings native racecheck --primed")
    saved = json.loads((bench.folder / "figures.json").read_text())
    assert [row["setting"] for row in saved["check_speed"]["rows"]] == ["native"]


def test_growth_reuses_the_run_of_check_speed(bench):
    bench(
        "--parts check_speed growth --check-workloads vecadd --growth-workloads vecadd "
        "--settings native --repeats 1",
        unit_size=1 << 20,
    )
    (row,) = bench.report["growth"]["rows"]
    assert (row["work_times"], row["ms_times"], len(bench.log)) == (10, 10, 2)


def test_startup_compares_first_results_with_native(bench):
    bench("--parts startup --repeats 2", late_s={"native": 1000, "trace": 2000})
    _, check, trace = bench.report["startup"]["rows"]
    assert (check["verdict"], trace["verdict"]) == ("met", "missed")
    assert trace["added_first_result_s"] == pytest.approx(1000, rel=0.1)
    assert check["first_result_s_samples"] == 2


SPEED = "--parts speed --workloads vecadd --modes opcode_only --launches 3"


def test_speed_is_in_records_per_second_against_the_stored_peer(bench, monkeypatch):
    before_and_after = iter([3000, 5000])
    monkeypatch.setattr(disk, "best_megabytes_per_s", lambda *_: next(before_and_after))
    bench(f"{SPEED} --formats ndjson wlt", records=1_930_000)
    rows = bench.report["speed"]["rows"]
    assert [row["verdict"] for row in rows] == ["met", "missed"]
    ndjson = rows[0]
    assert (ndjson["ms"], ndjson["slowdown"], ndjson["times_as_fast_as_peer"]) == (100, 100, 20)
    assert ndjson["share_of_disk"] == pytest.approx(0.01 / 4000)
    assert len(bench.report["disk"]["rows"]) == 2


def test_short_launch_is_enlarged_twice_and_then_flagged(bench):
    bench(f"{SPEED} --formats wlt --repeats native=0", ms={"vecadd:trace": 20})
    (row,) = bench.report["speed"]["rows"]
    vecadd = trace_sizes.WORKLOADS["vecadd"]
    assert row["size"] == min(16 * vecadd.first_size("opcode_only", "wlt"), vecadd.largest)
    assert (row["verdict"], len(bench.log)) == ("open: UNDER 50 ms", 3)


def test_cutracer_runs_once_for_both_formats(bench):
    library = bench.folder / "cutracer.so"
    library.touch()
    arguments = f"{SPEED} --formats ndjson wlt --cutracer {library} --repeats native=0"
    bench(arguments, records=5000, peer_records=2)
    assert [row["times_as_fast_as_peer"] for row in bench.report["speed"]["rows"]] == [25, 25]
    assert len(bench.log) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--repeats racechek=1", "'racechek' is no workload or setting"),
        ("--steps 0", "N from 1"),
        ("--batches 0", "at least 1"),
        ("--limit all=1.5", "is not N"),
        ("--cutracer absent.so", "is not a file"),
        ("--json absent/figures.json", "absent is not a folder"),
        ("--settings native --together all", "--settings leaves out"),
    ],
)
def test_bad_arguments_are_refused_before_anything_runs(arguments, message, capsys):
    with pytest.raises(SystemExit):
        command.main(arguments.split())
    assert message in capsys.readouterr().err
