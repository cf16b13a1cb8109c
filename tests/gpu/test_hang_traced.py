"""A traced run explains each hang and ends it, and never ends a healthy program."""

import json
import signal

import pytest

from bench import process, product
from tests.gpu.races import hangs
from tests.gpu.races.checker import RACES
from tests.gpu.races.report import CLEAN, FINDINGS, Report

pytestmark = pytest.mark.hangs

# The program's own watchdog must not come first, even with other tests on the GPU.
PATIENT = {"CASE_TIMEOUT_S": "60"}
LIMIT_S = 120
DETECT = ["-a", "deadlock_detection"]


@pytest.fixture
def trace(tmp_path, cache):
    def run(options, command, **env):
        words = [product.WARPLENS, "trace", "-o", tmp_path, *options, "--", *command]
        finished = process.run(words, {"WARPLENS_CACHE_DIR": cache, **PATIENT, **env}, LIMIT_S)
        print(finished.describe(lines=60))
        return finished

    return run


def analyze(traces, output):
    words = ["analyze", "deadlock", "--format", "json", "-o", output, traces]
    return process.run([product.WARPLENS, *words]).status, Report.read(output)


@pytest.mark.parametrize("kernel", hangs.ALL)
def test_check_reports_the_hang_and_ends_the_command(checker, figures, kernel):
    hang = hangs.ALL[kernel]
    run = checker.check(kernel, hang.command, env=PATIENT, save=True)
    figures.add(seconds=run.seconds)
    hang.assert_found(run.report)
    assert run.status == FINDINGS
    assert "watchdog:" not in run.output
    assert "the command failed" not in run.output


@pytest.mark.parametrize("kernel", ["hang_arrive_count_buggy", "hang_named_bar_count_buggy"])
def test_saved_trace_gives_the_same_hang(checker, tmp_path, kernel):
    hang = hangs.ALL[kernel]
    run = checker.check(f"saved-{kernel}", hang.command, env=PATIENT, save=True)
    status, report = analyze(run.traces, tmp_path / "report.json")
    hang.assert_found(report)
    assert status == FINDINGS


def test_fixed_twins_are_clean(checker):
    cases = [hang.fixed_command[-1] for hang in hangs.CUDA.values()]
    run = checker.check("hangs-fixed", [*RACES, *cases], env=PATIENT)
    assert run.passed == cases
    assert run.status == CLEAN, run.report.summary()


def test_fixed_gluon_twin_does_not_hang(checker):
    run = checker.check("gluon-fixed", hangs.GLUON.fixed_command, env=PATIENT)
    assert run.passed == [hangs.GLUON.kernel]
    assert "hang" not in {finding["kind"] for finding in run.report.findings}


def test_check_ends_a_script_before_its_next_command(checker):
    script = ["sh", "-c", '"$0" hang_arrive_count_buggy; echo went on', *RACES]
    run = checker.check("hang-in-script", script, env=PATIENT)
    assert run.status == FINDINGS
    assert "went on" not in run.output


@pytest.mark.slow
@pytest.mark.parametrize("case", hangs.HEALTHY)
def test_check_leaves_a_healthy_program_alone(checker, case):
    env = {**PATIENT, "CASE_SLOW_S": str(hangs.HEALTHY[case])}
    run = checker.check(f"healthy-{case}", [*RACES, case], env=env)
    assert run.passed == [case]
    assert run.status == CLEAN, run.report.summary()


@pytest.mark.parametrize("kernel", hangs.CUDA)
def test_deadlock_detection_explains_the_hang(trace, tmp_path, kernel):
    hang = hangs.CUDA[kernel]
    run = trace([*DETECT, "-k", kernel], hang.command)
    assert run.status == -signal.SIGTERM
    assert f"error: hang ({hang.cause})" in run.output
    assert any(f"{name}:{line}\n" in run.output for name, line in hang.lines)
    assert "Possible kernel hang: launch_id=0" in run.output
    assert "Deadlock sustained for 3 checks; sending SIGTERM." in run.output

    (snapshots,) = tmp_path.glob("*_warp_status_summary.ndjson")
    assert json.loads(snapshots.read_text().splitlines()[-1])["active_warps"]
    (records,) = product.trace_files(tmp_path)
    assert records.stat().st_size < 16 << 20, "a spin loop was not folded"
    assert '"type":"race"' not in records.read_text()
    status, report = analyze(records, tmp_path / "report.json")
    assert status == FINDINGS, report.summary()


@pytest.mark.slow
@pytest.mark.parametrize("case", hangs.HEALTHY)
def test_deadlock_detection_leaves_a_healthy_program_alone(trace, case):
    options = [*DETECT, "--trace-format", "wlt", "-k", case]
    run = trace(options, [*RACES, case], CASE_SLOW_S=str(hangs.HEALTHY[case]))
    assert run.status == 0
    assert f"PASS {case}" in run.output


@pytest.mark.parametrize(
    ("flag", "line"),
    [("--kernel-timeout-s", "Kernel timeout:"), ("--no-data-timeout-s", "No-data hang detected:")],
)
def test_timeout_ends_a_running_kernel(trace, flag, line):
    run = trace(["-i", "opcode_only", flag, "2"], [*RACES, "hang_named_bar_count_buggy"])
    assert run.status == -signal.SIGTERM
    assert f"{line} launch_id=0" in run.output


def test_values_of_failing_waits_do_not_hold_off_the_timeout(trace):
    options = ["-i", "mem_value_trace", "--trace-format", "wlt", "--no-data-timeout-s", "2"]
    run = trace(options, [*RACES, "hang_arrive_count_buggy"])
    assert run.status == -signal.SIGTERM
    assert "No-data hang detected: launch_id=0" in run.output


def test_timeouts_do_not_run_between_kernels(trace):
    options = ["-i", "opcode_only", "--kernel-timeout-s", "3", "--no-data-timeout-s", "3"]
    assert trace(options, [*RACES, "sleep_after_launch"], CASE_SLOW_S="8").status == 0
