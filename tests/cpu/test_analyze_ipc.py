"""`analyze ipc` on a Chrome trace, a histogram and a log that are small enough to join by eye."""

import json
import os
import subprocess
from pathlib import Path

import pytest

HISTOGRAM = "kernel_ab_iter0_k_hist.csv"
MERGE = ["--chrome-trace", "chrome.json", "--cutracer-trace", HISTOGRAM, "--cutracer-log", "log"]


def scope(name, cta, warp, start, duration):
    place = {"pid": f"k Core3 CTA{cta}", "tid": f"warp {warp} (line 0)"}
    return {"name": name, "cat": "k", "ts": start, "dur": duration, "args": {}, **place}


@pytest.fixture
def ipc(tmp_path):
    events = [
        scope("=cmd(),x", 1, 0, 2, 0),
        scope("second", 0, 1, 1.001, 0.2),
        scope("first", 0, 1, 0.5, 0.1),
        {"name": "process_name", "ph": "M", "pid": 1},
    ]
    (tmp_path / "chrome.json").write_text(json.dumps({"traceEvents": events}))
    rows = [
        "warp_id,region_id,instruction,count",
        '1,0,"A",20',
        '1,0,"B",30',
        "1,1,A,50",
        "2,0,A,9",
    ]
    (tmp_path / HISTOGRAM).write_text("\r\n".join(rows))
    (tmp_path / "log").write_text(
        "LAUNCH - kernel hash 0xabc - grid size 2,1,1 - block size 256,1,1 - nregs 8\n"
        "LAUNCH - kernel hash 0xab - grid size 2,1,1 - block size 11,3,1 - nregs 8\n"
    )
    command = [Path(os.environ["WARPLENS_BUILD_DIR"]) / "bin/warplens", "analyze", "ipc"]
    return lambda *words: subprocess.run(
        [*command, *words], cwd=tmp_path, capture_output=True, text=True, check=False
    )


def test_each_event_meets_its_own_region(ipc):
    merged = ipc(*MERGE)
    assert (merged.returncode, merged.stderr) == (0, "")
    assert merged.stdout.splitlines()[1:] == [
        "3,0,1,1,0,first,k,100,500,50,0.5",
        "3,0,1,1,1,second,k,200,1001,50,0.25",
        '3,1,0,2,0,"\'=cmd(),x",k,0,2000,9,',
    ]


def test_either_input_alone(ipc):
    assert ipc(*MERGE[:2]).stdout.splitlines()[2] == "second,k,200,1001,3,0,1"
    assert ipc(*MERGE[2:4]).stdout.splitlines()[1:] == ["1,0,50", "1,1,50", "2,0,9"]


def test_files_that_do_not_match_warn(ipc):
    assert "1 events have no region" in ipc(*MERGE, "--kernel-hash", "0xabc").stderr


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ([], 2, "no input"),
        (MERGE[:4], 2, "--cutracer-log"),
        ([*MERGE, "--kernel-hash", "f"], 1, "no LAUNCH line"),
        (["--chrome-trace", "log"], 1, "line 1"),
        (["--cutracer-trace", "log"], 1, "log:1: the header"),
    ],
)
def test_failures_have_a_status_and_a_cause(ipc, words, status, cause):
    failed = ipc(*words)
    assert failed.returncode == status
    assert cause in failed.stderr
