"""`warplens hang` over the real cuda-gdb.

With WARPLENS_FIGURES set, each test keeps its report, records and dialogues in its `hang` folder.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from bench import process, product
from tests.gpu.races import hangs
from tests.gpu.races.checker import RACES
from tests.gpu.races.report import CLEAN, FINDINGS, UNCHECKED, Report, lines_of
from tests.gpu.races.tags import tagged

pytestmark = pytest.mark.hangs

# Above `hang`'s own 60 s for one command of cuda-gdb, so that it can attach again.
LIMIT_S = 150
ENV = {"CASE_TIMEOUT_S": str(LIMIT_S), "CASE_SLOW_S": "10"}
FULL_GPU = Path(__file__).parent / "races/full_gpu.py"


class Examiner:
    def __init__(self, folder, figures):
        self.folder = folder
        self._figures = figures

    def command(self, *words):
        kept = ["--records", self.folder / "records.ndjson", "--record-dialogues", self.folder]
        return [product.WARPLENS, "hang", *kept, *words]

    def text(self, status, *words):
        finished = process.run(self.command(*words), ENV, LIMIT_S)
        (self.folder / "output.txt").write_text(finished.output)
        self._figures.add(seconds=round(finished.seconds, 1))
        assert finished.status == status, f"{finished.describe()}\n{self.last_exchanges()}"
        return finished.output

    def last_exchanges(self):
        """Where each debugger stood, what was slow, and whether it saw a kernel."""
        told = []
        for path in sorted(self.folder.glob("*[0-9].txt")):
            lines = path.read_text().splitlines()
            telling = [line for line in lines if "(that took" in line or "KernelsTable" in line]
            told += [path.name, *(line[:100] for line in [*telling[-30:], "...", *lines[-6:]])]
        return "\n".join(told)

    def report(self, status, *words):
        path = self.folder / "report.json"
        self.text(status, "--format", "json", "-o", path, *words)
        return Report.read(path)

    def records(self):
        lines = map(json.loads, (self.folder / "records.ndjson").read_text().splitlines())
        return [line for line in lines if line["type"] == "opcode_only"]


@pytest.fixture
def examiner(request, tmp_path, figures):
    kept = os.environ.get("WARPLENS_FIGURES")
    folder = Path(kept).absolute() / "hang" / request.node.name if kept else tmp_path / "hang"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return Examiner(folder, figures)


def wait_until(holds):
    deadline = time.monotonic() + LIMIT_S
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def status_of(program):
    lines = Path(f"/proc/{program.pid}/status").read_text().splitlines()
    return {key: value.strip() for key, value in (line.split(":", 1) for line in lines)}


def assert_left_running(program):
    status = status_of(program)
    assert status["State"][0] in "RS"
    assert status["TracerPid"] == "0"


def assert_passes(program):
    assert "PASS" in program.communicate(timeout=LIMIT_S)[0]
    assert program.returncode == 0


@pytest.fixture
def start():
    """Starts a program, and waits until `ready` exists or it has had time to launch a kernel."""
    started = []

    def start(command, ready=None, env=None):
        program = subprocess.Popen(
            command, env={**os.environ, **ENV, **(env or {})}, stdout=subprocess.PIPE, text=True
        )
        started.append(program)
        if ready:
            wait_until(ready.exists)
        else:
            wait_until(lambda: "/dev/nvidia-uvm" in Path(f"/proc/{program.pid}/maps").read_text())
            time.sleep(3)
        return program

    yield start
    for program in started:
        program.kill()
        program.communicate()


@pytest.mark.parametrize("kernel", hangs.ALL)
def test_after_finds_the_line_and_the_cause(examiner, kernel):
    hang = hangs.ALL[kernel]
    hang.assert_found(examiner.report(FINDINGS, "--after", "2", "--", *hang.command))


@pytest.mark.parametrize("case", ["slow_progress_buggy", "slow_progress_fixed", "host_flag"])
def test_after_lets_a_slow_program_end(examiner, case):
    assert f"PASS {case}" in examiner.text(CLEAN, "--after", "2", "--", *RACES, case)
    assert examiner.records()
    assert len(list(examiner.folder.glob("[0-9]*.txt"))) == 1, "it attached to something else too"


def test_pid_reads_a_known_mbarrier_and_groups_ranks(examiner, start):
    hang = hangs.ALL["hang_expect_tx_large_buggy"]
    ranks = [start(hang.command), start(hang.command)]
    text = examiner.text(FINDINGS, *(f"--pid={rank.pid}" for rank in ranks))
    assert text.count("error: hang (missing-bytes)") == 1
    known = {"expected": 1, "pending": 0, "pending_bytes": 4 * (128 - 80), "parity": 0}
    assert examiner.records()[-1]["mbarrier"] == known
    for rank in ranks:
        assert_left_running(rank)


def test_ctrl_c_detaches_and_a_second_look_sees_progress(examiner, start):
    program = start([*RACES, "slow_progress_buggy"], env={"CASE_SLOW_S": "15"})
    with subprocess.Popen(examiner.command(f"--pid={program.pid}")) as examination:
        wait_until(lambda: status_of(program)["TracerPid"] != "0")
        examination.send_signal(signal.SIGINT)
    assert examination.returncode == UNCHECKED
    assert_left_running(program)
    assert "Verdict: no_hang" in examiner.text(CLEAN, f"--pid={program.pid}")
    assert_passes(program)


def test_pid_on_a_full_gpu_that_is_stuck(examiner, start, tmp_path):
    program = start([sys.executable, FULL_GPU, "stuck", tmp_path / "ready"], tmp_path / "ready")
    (finding,) = examiner.report(FINDINGS, f"--pid={program.pid}").findings
    assert finding["hang"]["cause"] == "flag-never-set"
    assert lines_of(finding) & tagged(FULL_GPU, "hang")
    assert_left_running(program)


def test_pid_on_a_full_gpu_that_is_slow(examiner, start, tmp_path):
    program = start([sys.executable, FULL_GPU, "slow", tmp_path / "ready"], tmp_path / "ready")
    assert "Verdict: no_hang" in examiner.text(CLEAN, f"--pid={program.pid}")
    assert examiner.records()
    assert_passes(program)


def test_core_dump(examiner, start, tmp_path):
    core, pipe = tmp_path / "core", tmp_path / "pipe"
    hang = hangs.ALL["hang_arrive_count_buggy"]
    env = {
        "CUDA_ENABLE_USER_TRIGGERED_COREDUMP": "1",
        "CUDA_ENABLE_CPU_COREDUMP_ON_EXCEPTION": "0",
        "CUDA_COREDUMP_FILE": str(core),
        "CUDA_COREDUMP_PIPE": str(pipe),
    }
    program = start(hang.command, env=env)
    pipe.write_text("dump")
    program.wait(LIMIT_S)
    (finding,) = examiner.report(FINDINGS, "--core", core).findings
    assert (finding["severity"], finding["hang"]["cause"]) == ("warning", hang.cause)
    assert lines_of(finding) & hang.lines
