"""`warplens hang`, with a fake debugger and processes that only look as if they used a GPU."""

import contextlib
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from tests.cpu.test_schemas import DEBUGGER, REGISTRY, ROOT

STUCK = (ROOT / "src/debugger/testdata/hang_named_bar_count.txt").read_text()
LOST_DRIVER = "Error: Failed to resume, error=CUDBG_ERROR_COMMUNICATION_FAILURE(0x1c)."
UP_TO_THE_FIRST_RUN = STUCK.partition("> (let it run)\n")[0] + "> (let it run)\n"
NO_KERNEL_LISTED = '> interpreter-exec mi "-cuda-info-kernels"\n^done,t={body=[]}\n'
NO_KERNEL = f"{NO_KERNEL_LISTED}> (let it run)\nSIGSTOP\n" * 6
BLIND_ATTACH = f"> attach 1\n(late)\n{NO_KERNEL_LISTED}"
BLIND_STOP = f"> (let it run)\n(late)\nSIGSTOP\n{NO_KERNEL_LISTED}"
FAILURES = {
    "attach": "> attach 1\n#0 cudbgReportDriverInternalError ()",
    "crash": "> attach 1\n(crash)",
    "sample": '> interpreter-exec mi "-cuda-info-kernels"\n^error,msg="No."',
    "driver": UP_TO_THE_FIRST_RUN + f"{LOST_DRIVER}\nSIGSTOP\n{NO_KERNEL}",
    "detach": UP_TO_THE_FIRST_RUN + "[Inferior 1 (process 1) detached]",
    "signal": UP_TO_THE_FIRST_RUN + 'Thread 1 "app" received signal SIG34, Real-time event 34.',
}
MAP = "import mmap, os, sys, time; f = open(sys.argv[1], 'r+b'); kept = mmap.mmap(f.fileno(), 0)\n"
WAIT = "print(flush=True); time.sleep(60)"
# Standard error is a file, in which the program reads what warplens says.
END_ON_GIVING_UP = "while 'gave up' not in open('/proc/self/fd/2').read(): time.sleep(0.05)"


def in_turn(*dialogues):
    return "\n(next debugger)\n".join(dialogues)


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def wait_for(command, log, run):
    while not (log.exists() and command in log.read_text()):
        assert run.poll() is None
        time.sleep(0.02)


def mapping(path, then=WAIT):
    path.parent.mkdir(exist_ok=True)
    path.write_text("x")
    return [sys.executable, "-c", MAP + then, path]


@pytest.fixture
def start(tmp_path):
    started = []

    def start(mapped="dev/nvidia0", **env):
        command = mapping(tmp_path / mapped)
        started.append(subprocess.Popen(command, env=os.environ | env, stdout=subprocess.PIPE))
        started[-1].stdout.readline()
        return started[-1]

    yield start
    for program in started:
        program.kill()
        program.communicate()


@pytest.fixture
def warplens(tmp_path):
    def warplens(*words, dialogue="", meanwhile=lambda _: None, **env):
        (tmp_path / "dialogue").write_text(dialogue)
        fake = {
            "WARPLENS_CUDA_GDB": str(ROOT / "tests/cpu/fake_cuda_gdb.py"),
            "FAKE_DIALOGUE": str(tmp_path / "dialogue"),
            "FAKE_LOG": str(tmp_path / "log"),
        }
        with (tmp_path / "output").open("w") as output:
            run = subprocess.Popen(
                [Path(os.environ["WARPLENS_BUILD_DIR"]) / "bin/warplens", *words],
                env=os.environ | fake | env,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        try:
            meanwhile(run)
            return run.wait(50), (tmp_path / "output").read_text()
        finally:
            run.kill()
            run.wait()

    return warplens


def test_ranks_give_one_finding_and_records_give_it_again(warplens, start, tmp_path):
    ranks, records = [start(), start()], tmp_path / "records.ndjson"
    pids = [f"--pid={rank.pid}" for rank in ranks]
    status, text = warplens("hang", *pids, "--records", records, dialogue=STUCK)
    assert (status, text.count("Verdict: barrier"), text.count("error: hang")) == (1, 1, 1), text
    assert [rank.poll() for rank in ranks] == [None, None]
    assert warplens("analyze", "deadlock", records) == (status, text)
    for line in records.read_text().splitlines():
        Draft202012Validator(DEBUGGER, registry=REGISTRY).validate(json.loads(line))


def test_dialogue_is_on_disk_before_the_answer_and_notes_a_slow_one(warplens, start, tmp_path):
    program = start()
    path = tmp_path / f"{program.pid}.txt"
    dialogue = STUCK.replace("> attach 1\n", "> attach 1\n(stall)\n> (never asked)\n")
    words = ["hang", f"--pid={program.pid}", "--record-dialogues", tmp_path]
    last_lines = set()
    with ThreadPoolExecutor() as pool:
        run = pool.submit(warplens, *words, dialogue=dialogue)
        while not wait([run], 0.02).done:
            last_lines.update(path.read_text().splitlines()[-1:] if path.exists() else [])
    assert run.result()[0] == 1
    assert f"> attach {program.pid}" in last_lines
    assert re.search(r"\(stall\)\n+> \(that took [\d.]+ s\)\n", path.read_text())


def test_dialogue_that_cannot_be_kept_says_why_and_leaves_the_verdict(warplens, start, tmp_path):
    words = ["hang", f"--pid={start().pid}", "--record-dialogues", tmp_path / "absent"]
    status, text = warplens(*words, dialogue=STUCK)
    assert (status, "No such file or directory" in text) == (1, True), text


def test_after_ends_only_a_command_that_is_stuck(warplens, tmp_path):
    stuck = mapping(tmp_path / "dev/nvidia0")
    status, text = warplens("hang", "--after", "0", "--", *stuck, dialogue=STUCK)
    assert (status, "barrier-count" in text) == (1, True), text
    assert warplens("hang", "--after", "9", "--", "true") == (0, "warplens: clean: no hangs\n")
    assert warplens("hang", "--after", "9", "--", "false")[0] == 4


@pytest.mark.parametrize("failure", FAILURES)
def test_pid_attaches_again(warplens, start, failure):
    program = start()
    dialogue = in_turn(FAILURES[failure], STUCK)
    status, text = warplens("hang", f"--pid={program.pid}", dialogue=dialogue)
    assert (status, text.count(f"attaching to process {program.pid} again")) == (1, 1), text
    assert state_of(program.pid) in "RS"


@pytest.mark.parametrize("next_attach", [STUCK, FAILURES["attach"]], ids=["works", "fails"])
def test_ctrl_c_in_a_late_stop_attaches_again(warplens, start, tmp_path, next_attach):
    log = tmp_path / "log"

    def interrupt(run):
        wait_for("attach", log, run)
        run.send_signal(signal.SIGINT)

    dialogue = in_turn(BLIND_ATTACH, next_attach)
    status, text = warplens("hang", f"--pid={start().pid}", dialogue=dialogue, meanwhile=interrupt)
    assert (status, "to resume it" in text) == (3, True), text
    assert log.read_text().count("detach\nquit\n") == 2
    assert ("may still be stopped" in text) == (next_attach != STUCK), text


@pytest.mark.parametrize("is_whole", [True, False])
def test_ctrl_c_lets_the_sample_of_a_late_stop_finish(warplens, start, tmp_path, is_whole):
    first, second, *_ = STUCK.split("> (let it run)\n")
    log = tmp_path / "log"

    def interrupt(run):
        wait_for("continue", log, run)
        run.send_signal(signal.SIGINT)

    late = second if is_whole else f"SIGSTOP\n{NO_KERNEL_LISTED}"
    dialogue = in_turn(f"{first}> (let it run)\n(late)\n{late}", STUCK)
    words = ["hang", f"--pid={start().pid}", "--record-dialogues", tmp_path]
    status, text = warplens(*words, dialogue=dialogue, meanwhile=interrupt)
    assert (status, "interrupted" in text, "to resume it" in text) == (3, True, not is_whole), text
    commands = log.read_text()
    assert (commands.count("continue"), commands.count("(start)")) == (1, 1 if is_whole else 2)


def test_after_does_not_resume_a_rank_that_it_is_about_to_end(warplens, tmp_path):
    log = tmp_path / "log"
    rank = shlex.join(map(str, mapping(tmp_path / "dev/nvidia0")))
    # The first rank gets the first debugger, which sees nothing until the second has its verdict.
    ranks = f"{rank} & until grep -qs attach {log}; do sleep 0.05; done; {rank}"
    dialogue = in_turn(BLIND_ATTACH + BLIND_STOP * 2, STUCK)
    status, text = warplens("hang", "--after", "0", "--", "sh", "-c", ranks, dialogue=dialogue)
    assert (status, "barrier-count" in text, "to resume it" in text) == (1, True, False), text


def test_the_next_debugger_goes_on_with_the_samples_of_a_late_one(warplens, start):
    first, second, *_ = STUCK.split("> (let it run)\n")
    two_samples = f"{first}> (let it run)\n{second}"
    dialogue = in_turn(two_samples + BLIND_STOP * 3, two_samples)
    status, text = warplens("hang", f"--pid={start().pid}", dialogue=dialogue)
    assert (status, text.count("late to stop the GPU"), "Samples: 4" in text) == (1, 1, True), text


def test_a_debugger_waits_its_turn_but_not_for_ever(warplens, start, tmp_path):
    pid = start().pid

    def give_way_after_the_attach(run):
        wait_for("attach", tmp_path / "log", run)
        assert time.monotonic() - taken >= 7
        turn.close()

    with socket.socket(socket.AF_UNIX) as turn:
        while not turn.getsockname():
            with contextlib.suppress(OSError):
                turn.bind("\0warplens-debugger-turn".ljust(108, "\0"))
        taken = time.monotonic()
        status, text = warplens(
            "hang", f"--pid={pid}", dialogue=STUCK, meanwhile=give_way_after_the_attach
        )
    assert status == 1, text


def test_after_finds_the_hang_through_any_number_of_failures_that_are_far_apart(warplens, tmp_path):
    first, second, *others = FAILURES.values()
    works_a_while = NO_KERNEL * 2
    dialogue = in_turn(first, second, works_a_while, *others[:2], works_a_while, *others[2:], STUCK)
    stuck = mapping(tmp_path / "dev/nvidia0")
    status, text = warplens("hang", "--after", "0", "--", *stuck, dialogue=dialogue)
    assert (status, "barrier-count" in text, text.count(" again\n")) == (1, True, 8), text
    log = (tmp_path / "log").read_text()
    assert (log.count("(start)"), log.count("detach\nquit\n")) == (9, 8), "one crashed"


@pytest.mark.parametrize(
    ("dialogue", "env", "starts", "message"),
    [
        (FAILURES["driver"], [], 5, "lost contact with the driver"),
        ("> attach 1\nptrace: Operation not permitted.", [], 1, "no permission"),
        ("", ["env", "CUDA_INJECTION64_PATH=/opt/tool.so"], 0, "injection library"),
    ],
    ids=["driver", "permission", "injection"],
)
def test_after_says_at_once_that_it_gave_up(warplens, tmp_path, dialogue, env, starts, message):
    (tmp_path / "log").touch()
    command = [*env, *mapping(tmp_path / "dev/nvidia0", END_ON_GIVING_UP)]
    status, text = warplens("hang", "--after", "0", "--", *command, dialogue=dialogue)
    assert status == 3, text
    (warning,) = (line for line in text.splitlines() if line.startswith("Warning: gave up"))
    assert message in warning
    assert "`warplens check`" in warning
    assert (tmp_path / "log").read_text().count("(start)") == starts


def test_after_is_clean_if_the_command_ends_between_attempts(warplens, tmp_path):
    script = "while 'quit' not in open(os.environ['FAKE_LOG']).read(): time.sleep(0.05)"
    (tmp_path / "log").touch()
    command = mapping(tmp_path / "dev/nvidia0", script)
    status, text = warplens("hang", "--after", "0", "--", *command, dialogue=FAILURES["attach"])
    assert (status, "the command ended by itself" in text) == (0, True), text


def test_after_examines_a_stopped_process_once_it_goes_on(warplens, tmp_path):
    script = '"$@" & until grep -q "is stopped" /proc/$$/fd/2; do sleep 0.05; done; '
    script += "kill -CONT $!; wait"
    program = mapping(tmp_path / "dev/nvidia0", "os.kill(os.getpid(), 19); " + WAIT)
    command = ["sh", "-c", script, "sh", *program]
    status, text = warplens("hang", "--after", "0", "--", *command, dialogue=STUCK)
    assert (status, "barrier-count" in text) == (1, True), text


def test_after_goes_on_asking_a_process_under_warplens(warplens, tmp_path):
    script = (
        "request = f'/tmp/warplens-{os.geteuid()}/{os.getpid()}.request'\n"
        "for _ in range(2):\n"
        "    while not os.path.exists(request): time.sleep(0.02)\n"
        "    os.unlink(request)\n"
    )
    env = ["env", "CUDA_INJECTION64_PATH=/opt/libwarplens.so"]
    command = [*env, *mapping(tmp_path / "dev/nvidia0", script)]
    status, text = warplens("hang", "--after", "0", "--timeout=1", "--", *command)
    assert (status, text.count("did not answer")) == (0, 1), text


@pytest.mark.parametrize(
    ("dialogue", "message"),
    [
        ("> attach 1\nptrace: Operation not permitted.", "no permission to attach"),
        ("> attach 1\n#0 cudbgReportDriverInternalError ()", "could not attach"),
        ("> attach 1\n(crash)", "cuda-gdb ended during `attach"),
        ("> attach 1\n(stall)", "raise --timeout"),
        (NO_KERNEL, "no kernel is running"),
    ],
    ids=["permission", "failure", "crash", "timeout", "idle"],
)
def test_a_failure_is_undecided_and_harmless(warplens, start, tmp_path, dialogue, message):
    program = start()
    limit = "--timeout=1" if "stall" in dialogue else "--timeout=30"
    status, text = warplens("hang", f"--pid={program.pid}", limit, dialogue=dialogue)
    assert (status, message in text) == (3, True), text
    assert state_of(program.pid) in "RS"
    if "(crash)" not in dialogue and "(stall)" not in dialogue:
        assert (tmp_path / "log").read_text().endswith("detach\nquit\n")


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"CUDA_INJECTION64_PATH": "/opt/tool.so"}, "injection library /opt/tool.so"),
        ({"mapped": "libToolsInjection64.so"}, "attaching could kill it"),
        ({"CUDA_INJECTION64_PATH": "/opt/libwarplens.so"}, "under warplens and did not answer"),
        ({"mapped": "plain"}, "does not use a GPU"),
    ],
)
def test_it_does_not_attach(warplens, start, tmp_path, how, message):
    status, text = warplens("hang", f"--pid={start(**how).pid}", "--timeout=1")
    assert (status, message in text) == (3, True), text
    assert not (tmp_path / "log").exists()


def test_bad_usage(warplens, start):
    for words, env, message in [
        ([], {}, "one thing to examine"),
        (["--after", "1"], {}, "one thing to examine"),
        (["--pid", "2147483647"], {}, "there is no process"),
        (["--pid", str(start().pid)], {"WARPLENS_CUDA_GDB": "/absent"}, "is not a program"),
        (["--core", __file__], {}, "found no kernel"),
    ]:
        status, text = warplens("hang", *words, **env)
        assert (status, message in text) == (2, True), text
