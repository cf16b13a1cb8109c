"""What the tests of report formats and of --ai share."""

import json
import os
import subprocess
from pathlib import Path

from bench.product import ROOT

RACE = ROOT / "tests/recorded/races/tma_read_before_wait_buggy.wlt"
CLEAN = ROOT / "tests/recorded/races/tma_read_before_wait_fixed.wlt"
HANG = ROOT / "tests/recorded/hangs/hang_arrive_count_buggy.wlt"
# One of warplens's own, with every key that a document adds.
INVESTIGATION = ROOT / "src/report/testdata/v1_document.json"


def start(*words, cwd=None, env=None):
    """With none of the user's own keys and model servers."""
    theirs = ("OPENAI_", "ANTHROPIC_", "WARPLENS_AI_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
    return subprocess.Popen(
        [Path(os.environ["WARPLENS_BUILD_DIR"]).resolve() / "bin/warplens", *map(str, words)],
        cwd=cwd,
        env=kept | (env or {}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )


def finish(process, stdin=b""):
    try:
        out, err = process.communicate(stdin, timeout=120)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, out.decode(), err.decode())


def run(*words, stdin=b"", **options):
    return finish(start(*words, **options), stdin)


def finding(file="k.cu", line=10, **keys):
    """With the required keys alone."""
    places = [(line, "0x10"), (line + 2, "0x20")]
    return {
        "kind": "read-after-write",
        "severity": "error",
        "kernel": "gemm",
        "message": "A read races with a write",
        "locations": [{"file": str(file), "line": at, "pc": pc} for at, pc in places],
    } | keys


def save(folder, findings, **keys):
    path = folder / "findings.json"
    path.write_text(json.dumps({"findings": findings, "unchecked": []} | keys))
    return path
