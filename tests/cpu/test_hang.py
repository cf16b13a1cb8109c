"""`warplens hang`, with a fake debugger and processes that only look as if they used a GPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from tests.cpu.test_schemas import DEBUGGER, REGISTRY, ROOT

STUCK = (ROOT / "src/debugger/testdata/hang_named_bar_count.txt").read_text()
NO_KERNEL = (
    '> interpreter-exec mi "-cuda-info-kernels"\n^done,t={body=[]}\n> (let it run)\nSIGSTOP\n' * 6
)
MAP_AND_WAIT = (
    "import mmap, sys, time; file = open(sys.argv[1], 'r+b'); kept = mmap.mmap(file.fileno(), 0);"
    "print(flush=True); time.sleep(60)"
)


def mapping(path):
    path.parent.mkdir(exist_ok=True)
    path.write_text("x")
    return [sys.executable, "-c", MAP_AND_WAIT, path]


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
    def warplens(*words, dialogue="", **env):
        (tmp_path / "dialogue").write_text(dialogue)
        fake = {
            "WARPLENS_CUDA_GDB": str(ROOT / "tests/cpu/fake_cuda_gdb.py"),
            "FAKE_DIALOGUE": str(tmp_path / "dialogue"),
            "FAKE_LOG": str(tmp_path / "log"),
        }
        finished = subprocess.run(
            [Path(os.environ["WARPLENS_BUILD_DIR"]) / "bin/warplens", *words],
            env=os.environ | fake | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=50,
            check=False,
        )
        return finished.returncode, finished.stdout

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


def test_after_ends_only_a_command_that_is_stuck(warplens, tmp_path):
    stuck = mapping(tmp_path / "dev/nvidia0")
    status, text = warplens("hang", "--after", "0", "--", *stuck, dialogue=STUCK)
    assert (status, "barrier-count" in text) == (1, True), text
    assert warplens("hang", "--after", "9", "--", "true") == (0, "warplens: clean: no hangs\n")
    assert warplens("hang", "--after", "9", "--", "false")[0] == 4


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
    assert program.poll() is None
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
