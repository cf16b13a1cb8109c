"""The benchmark's arithmetic and its handling of processes."""

import json
import random
import signal
import sys

import pytest

from bench import check_speed, peer, process, speed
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


def test_first_launch_stays_out_of_the_median():
    times = speed.timing(process.run(["printf", r"TIME ms=%s\n", 900, 3, 50, 2]))
    assert (times["first_ms"], times["ms"], times["slowest_ms"]) == (900, 3, 50)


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


@pytest.mark.parametrize(
    ("figures", "expected"), [("first_ms=9.5 last_ms=2.0", (9.5, 2)), ("total_ms=7", (None, 7))]
)
def test_run_with_findings_gives_the_workloads_own_figures(figures, expected):
    row = check_speed.timing(checked_in_full(ending(1, f"RESULT name {figures} check=PASS")))
    assert (row["first_ms"], row["ms"]) == expected
