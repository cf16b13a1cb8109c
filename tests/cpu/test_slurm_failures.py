"""`stress --slurm` where Slurm misbehaves, with fake commands. test_slurm.py has the real ones."""

import json
import os
import shlex
import signal
import subprocess
import sys

import pytest

from tests.cpu.campaigns import PATIENCE_S, PROGRAM, Campaigns, wait_until
from tests.cpu.test_schemas import ROOT

NO_ANSWER = "Socket timed out on send/recv operation"
NOTE_AND_PASS = "echo ran >>ran; false"


class FakeCluster(Campaigns):
    def __init__(self, folder):
        super().__init__("stress", folder)
        self.tools = folder / "tools"
        self.tools.mkdir()
        fake = shlex.join([sys.executable, "-S", str(ROOT / "tests/cpu/fake_slurm.py")])
        for tool in ("sbatch", "squeue", "scancel"):
            (self.tools / tool).write_text(f'#!/bin/sh\nexec {fake} {tool} "$@"\n')
            (self.tools / tool).chmod(0o755)
        self.plan()

    def plan(self, **plan):
        (self.tools / "plan.json").write_text(json.dumps(plan))

    def start(self, *words, trials=1, script=NOTE_AND_PASS, **env):
        ladder = ("--delay-ladder-ns", "1000", "--attempts-per-delay", str(trials))
        fakes = {"PATH": f"{self.tools}:{os.environ['PATH']}", "FAKE_SLURM": str(self.tools)}
        return super().start("--slurm", *ladder, *words, "--", PROGRAM, script, **fakes | env)

    def calls(self, tool):
        calls = map(json.loads, self.lines("tools/calls.ndjson"))
        return [call[1:] for call in calls if call[0] == tool]

    def arrays(self):
        return [word for call in self.calls("sbatch") for word in call if "--array=" in word]

    def outcomes(self):
        return [(trial["verdict"], trial["dispatches"]) for trial in self.report()["trials"]]


@pytest.fixture
def cluster(tmp_path):
    return FakeCluster(tmp_path)


def test_a_task_that_slurm_ended_runs_again_whatever_it_reported(cluster):
    ends = ["CANCELLED", "PREEMPTED", "NODE_FAIL", "BOOT_FAIL", "FAILED"]
    cluster.plan(tasks=[["run", "COMPLETING", end] for end in ends])
    cluster.run(trials=5, script="echo ran >>ran; [ $(wc -l <ran) -le 5 ]")
    assert cluster.outcomes() == [("not_reproduced", 2)] * 5


def test_a_trial_that_is_lost_three_times_has_no_verdict(cluster):
    cluster.plan(tasks=[["run", "PREEMPTED"]] * 3)
    assert "was pre-empted" in cluster.run(status=1)
    assert cluster.outcomes() == [("infra_error", 3)]
    assert cluster.report()["completed_trials"] == 0


def test_slurms_own_limits_are_named_and_not_retried(cluster):
    polled = "slurmstepd: error: Exceeded job memory limit"
    cluster.plan(tasks=[["run", "TIMEOUT"], ["run", "OUT_OF_MEMORY"], [polled, "CANCELLED"]])
    output = cluster.run("--timeout-reproduces", trials=3, script="true", status=1)
    assert cluster.outcomes() == [("infra_error", 1)] * 3
    assert "100_0 reached Slurm's time limit; raise it with --sbatch-option=--time" in output
    assert "100_1 ran out of memory" in output
    assert "100_2 ran out of memory" in output


def test_a_task_that_cannot_start_says_why(cluster):
    cluster.plan(tasks=[["warplens: not found", "FAILED"], *[["skip", "FAILED"]] * 2])
    output = cluster.run(status=1)
    assert "100_0 failed: warplens: not found" in output
    assert "check that the nodes can write to" in output


def test_a_requeued_task_that_is_held_is_cancelled_and_retried(cluster):
    held = [["skip", "PENDING:launch failed requeued held"], ["skip", "REQUEUE_HOLD"]]
    cluster.plan(tasks=[*held, ["run", "RUNNING", "REQUEUED", "PENDING", "COMPLETED"]])
    cluster.run(trials=3)
    assert cluster.outcomes() == [("not_reproduced", 2)] * 2 + [("not_reproduced", 1)]
    assert cluster.calls("scancel") == [["100_0"], ["100_1"]]


def test_a_timeout_during_a_suspension_is_no_reproduction(cluster):
    cluster.plan(tasks=[["run", "SUSPENDED", "COMPLETED"]])
    script = "[ -e ran ] || { : >ran; sleep 600; }; false"
    cluster.run("--timeout", "2", "--timeout-reproduces", script=script)
    assert cluster.outcomes() == [("not_reproduced", 2)]


def test_late_reports_and_forgotten_tasks(cluster):
    cluster.plan(tasks=[["run", "gone"], ["skip", "gone"], ["delay", "COMPLETED"]])
    cluster.run(trials=3)
    assert [attempts for _, attempts in cluster.outcomes()] == [1, 2, 1]
    assert len(cluster.lines("ran")) == 3


def test_a_report_that_never_comes_is_no_pass(cluster):
    cluster.plan(tasks=[["skip", "COMPLETED"]])
    assert "check that the nodes share that folder" in cluster.run(WARPLENS_SLURM_PATIENCE="1")
    assert cluster.outcomes() == [("not_reproduced", 2)]


def test_passing_failures_are_retried(cluster):
    down = "Unable to contact slurm controller (connect failure)"
    cluster.plan(sbatch=[down], squeue=[down, None, NO_ANSWER])
    cluster.run()
    assert (cluster.outcomes(), len(cluster.calls("sbatch"))) == ([("not_reproduced", 1)], 2)


def test_a_job_whose_id_was_lost_is_not_submitted_twice(cluster):
    cluster.plan(sbatch=["late " + NO_ANSWER])
    cluster.run()
    assert (len(cluster.calls("sbatch")), cluster.lines("ran")) == (1, ["ran"])


def test_a_controller_that_stays_down_leaves_the_ids_to_cancel(cluster):
    cluster.plan(tasks=[["skip", "RUNNING"]], squeue=[NO_ANSWER] * 99, scancel=[NO_ANSWER] * 99)
    output = cluster.run(status=1, WARPLENS_SLURM_PATIENCE="1")
    assert f"Slurm does not answer: squeue: error: {NO_ANSWER}" in output
    assert "run: scancel 100" in output


def test_arrays_shrink_to_the_clusters_limits(cluster):
    full = "QOSMaxSubmitJobPerUserLimit"
    cluster.plan(sbatch=["Invalid job array specification", None, full, full])
    cluster.run(trials=4)
    assert cluster.arrays() == [f"--array=0-{last}" for last in (3, 1, 1, 0, 0, 0)]
    assert cluster.outcomes() == [("not_reproduced", 1)] * 4


def test_a_refusal_is_quoted_and_ends_the_earlier_arrays(cluster):
    refusals = ["Invalid job array specification", None, "invalid partition specified: x"]
    cluster.plan(sbatch=refusals, tasks=[["skip", "PENDING"]])
    output = cluster.run(trials=2, status=1)
    assert "invalid partition specified: x; check each --sbatch-option" in output
    assert cluster.calls("scancel") == [["100"]]


def test_the_first_reproduction_cancels_the_rest_by_id(cluster):
    cluster.plan(tasks=[["run", "COMPLETED"], ["skip", "RUNNING"]], scancel=[NO_ANSWER])
    cluster.run(trials=2, script="true")
    assert cluster.outcomes() == [("reproduced", 1)]
    assert cluster.calls("scancel") == [["100"], ["100"]]


def test_options_reach_sbatch_and_the_chosen_cluster_is_kept(cluster):
    cluster.plan(suffix=";east")
    options = ["--comment=a b; $(c)", "-p", "gpu", "--clusters=east,west"]
    cluster.run(*(f"--sbatch-option={option}" for option in options), SQUEUE_PARTITION="other")
    (words,) = cluster.calls("sbatch")
    assert words[words.index(options[0]) :][:4] == options
    assert [call[-1] for call in cluster.calls("squeue")] == ["--clusters=east"]


@pytest.mark.parametrize("option", ["--array=1-5", "-a3", "--wait", "--wrap=true", "job.sh", "--"])
def test_options_that_would_lose_the_trials_are_refused(cluster, option):
    process = cluster.start(f"--sbatch-option={option}")
    output, _ = process.communicate(timeout=PATIENCE_S)
    assert (process.returncode in (1, 2), cluster.calls("sbatch")) == (True, [])
    assert output.startswith("Error: ")
    assert "sbatch" in output


def test_a_missing_sbatch_and_a_bad_variable_name_their_remedies(cluster):
    assert "sbatch is not on PATH; run this on a login node" in cluster.run(status=1, PATH="/none")
    assert "give whole seconds" in cluster.run(status=1, WARPLENS_SLURM_PATIENCE="soon")


@pytest.fixture
def node(tmp_path):
    """Starts what a node runs, and returns it with its command's id."""

    def start(script, *options):
        warplens = Campaigns("stress", tmp_path).warplens
        words = ["slurm-task", "--report=report", "--log=log", *options]
        command = ["sh", "-c", f"echo $$ >pid.new; mv pid.new pid; {script}"]
        task = subprocess.Popen([warplens, *words, "--", *command], cwd=tmp_path)
        wait_until((tmp_path / "pid").exists)
        return task, int((tmp_path / "pid").read_text())

    return start


def test_a_command_that_hears_of_the_cancellation_first_leaves_no_report(node, tmp_path):
    (tmp_path / "report").write_text("from before a restart")
    task, command = node("exec sleep 600")
    os.kill(command, signal.SIGTERM)
    wait_until(lambda: not os.access(f"/proc/{command}", os.F_OK))
    task.terminate()
    assert task.wait(PATIENCE_S) == 1
    assert not (tmp_path / "report").exists()


def test_a_command_that_kills_itself_has_that_status(node, tmp_path):
    task, _ = node("kill -TERM $$")
    assert task.wait(PATIENCE_S) == 0
    assert "outcome exited\nstatus 143\n" in (tmp_path / "report").read_text()


def test_a_node_that_was_suspended_reports_no_timeout(node, tmp_path):
    task, _ = node("exec sleep 600", "--timeout-ms=2000")
    task.send_signal(signal.SIGCONT)
    assert task.wait(PATIENCE_S) == 1
    assert not (tmp_path / "report").exists()
