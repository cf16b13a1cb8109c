"""`stress --slurm` through the private Slurm that scripts/slurm.sh starts, and no other."""

import os
import signal
import subprocess

import pytest

from tests.cpu.campaigns import PATIENCE_S, PROGRAM, Campaigns, is_alive, wait_until
from tests.cpu.fake_nvml import MIB, FakeNvml, Gpu

FOLDER = os.environ.get("WARPLENS_TEST_SLURM")
pytestmark = pytest.mark.skipif(not FOLDER, reason="needs the Slurm that .ci/run starts")

TASK = "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
WAIT = f'echo "{TASK} $$" >>waiting; exec sleep 600'


@pytest.fixture
def stress(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("SLURM_", "SBATCH_", "SQUEUE_", "SCANCEL_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SLURM_CONF", f"{FOLDER}/slurm.conf")
    assert os.access(f"{FOLDER}/slurm.conf", os.R_OK)
    folder = tmp_path / "it's %j $(odd)"
    folder.mkdir()
    return Campaigns("stress", folder)


def slurm(*words):
    return subprocess.check_output(words, text=True, timeout=PATIENCE_S).split()


def queued():
    return slurm("squeue", "--noheader", "--format=%F")


def trials(count):
    return ("--slurm", "--delay-ladder-ns", "1000", "--attempts-per-delay", str(count))


def test_twenty_trials_of_which_one_is_cancelled_and_retried(stress, tmp_path):
    """Any failure counts as a race here, so the cancelled trial's SIGTERM would be one too many."""
    nvml = FakeNvml(tmp_path, Gpu("GPU-a", used=500 * MIB))
    script = f"""echo $WARPLENS_DELAY_SEED >>ran; echo said on $SLURMD_NODENAME
        if [ $WARPLENS_DELAY_NS = 1 ] && mkdir once 2>/dev/null; then {WAIT}; fi
        [ $WARPLENS_DELAY_NS != 4 ]"""
    campaign = stress.start(
        *("--slurm", "--delay-ladder-ns", "1,2,3,4", "--attempts-per-delay", "5"),
        *("--failure", "nonzero", "--no-stop-on-first", "--sbatch-option=--partition=main"),
        *("--", PROGRAM, script),
        **nvml.environment(CUDA_VISIBLE_DEVICES="GPU-a"),
    )
    wait_until(lambda: stress.lines("waiting") or campaign.poll() is not None)
    task, pid = stress.lines("waiting")[0].split()
    slurm("scancel", task)
    output, _ = campaign.communicate(timeout=PATIENCE_S)
    assert campaign.returncode == 0, output

    report = stress.report()
    verdicts = [trial["verdict"] for trial in report["trials"]]
    assert verdicts == ["not_reproduced"] * 15 + ["reproduced"] * 5
    (retried,) = (trial for trial in report["trials"] if trial["dispatches"] != 1)
    assert (retried["dispatches"], retried["delay_ns"]) == (2, 1)
    seeds = [trial["seed"] for trial in report["trials"]]
    assert sorted(stress.lines("ran")) == sorted([*seeds, retried["seed"]])
    assert f"Slurm task {task} was cancelled; its trial runs again" in output
    assert stress.lines("stress.log").count("said on node1") == 20
    for trial in report["trials"]:
        assert (trial["place"], trial["residual"]["devices"][0]["status"]) == ("node1", "residual")
    assert output.count("node1: GPU 0 (GPU-a) already has 500 MiB in use") == 1
    assert (queued(), is_alive(pid)) == ([], False)


def test_the_node_checks_first_and_keeps_words_variables_and_the_time_limit(stress, tmp_path):
    nvml = FakeNvml(tmp_path, Gpu("GPU-a"))
    odd = "a 'b' \"c\" $(touch d) `touch e` \\ ;; *\r\n#SBATCH --hold\n"
    script = """echo command >>"$FAKE_NVML_LOG"
        printf %s "$2|$ODD|${WARPLENS_DELAY_LOAD_PATH-unset}|$LD_PRELOAD" >got; sleep 600"""
    stress.run(
        *(*trials(1), "--timeout", "2", "--timeout-reproduces"),
        *("--", f"ODD={odd}", PROGRAM, script, odd),
        **nvml.environment(LD_PRELOAD="libm.so.6", WARPLENS_DELAY_LOAD_PATH="stale.json"),
    )
    assert (stress.folder / "got").read_bytes().decode() == f"{odd}|{odd}|unset|libm.so.6"
    assert stress.report()["reproductions"] == 1
    assert nvml.calls()[-2:] == ["nvmlShutdown", "command"]


@pytest.mark.parametrize("message", ["was pre-empted", "lost its node"])
def test_a_task_that_slurm_takes_away_is_retried_even_if_its_command_exits_0(stress, message):
    script = f"""mkdir once || exit 1; trap 'exit 0' TERM; echo {TASK} >waiting; sleep 600 & wait"""
    campaign = stress.start(*trials(1), "--", PROGRAM, script)
    wait_until(lambda: stress.lines("waiting") or campaign.poll() is not None)
    if message == "was pre-empted":
        slurm("sbatch", "--partition=urgent", "--ntasks=10", "--output=/dev/null", "--wrap=true")
    else:
        slurm("scontrol", "update", "nodename=node1", "state=down", "reason=test")
        resume = ["scontrol", "update", "nodename=node1", "state=resume"]
        subprocess.run(resume, timeout=PATIENCE_S, check=False)  # It may be back by itself.
    output, _ = campaign.communicate(timeout=PATIENCE_S)
    assert f"{stress.lines('waiting')[0]} {message}" in output
    (trial,) = stress.report()["trials"]
    assert (trial["verdict"], trial["dispatches"]) == ("not_reproduced", 2)


def test_ctrl_c_cancels_the_campaigns_jobs_and_no_other(stress):
    words = ["--parsable", "--hold", "--job-name=warplens", "--output=/dev/null", "--wrap=true"]
    (bystander,) = slurm("sbatch", *words)
    try:
        campaign = stress.start(*trials(3), "--", PROGRAM, WAIT)
        wait_until(lambda: len(stress.lines("waiting")) == 3 or campaign.poll() is not None)
        os.killpg(campaign.pid, signal.SIGINT)
        output, _ = campaign.communicate(timeout=PATIENCE_S)
        assert campaign.returncode == 128 + signal.SIGINT, output
        assert queued() == [bystander]
        assert not any(is_alive(line.split()[1]) for line in stress.lines("waiting"))
        assert stress.report()["trials"] == []
    finally:
        slurm("scancel", bystander)


@pytest.mark.parametrize(
    ("option", "message"),
    [("--partition=none", "invalid partition specified"), ("--bogus", "unrecognized option")],
)
def test_a_rejected_option_gives_sbatchs_message(stress, option, message):
    output = stress.run(*trials(1), f"--sbatch-option={option}", "--", "true", status=1)
    assert message in output
    assert "check each --sbatch-option" in output
