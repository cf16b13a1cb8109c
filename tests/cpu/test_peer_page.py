"""docs/cutracer.md names only tests that exist, and leaves out no setting."""

import re

from bench.product import ROOT
from tests.cpu.test_peer import warplens

PAGE = (ROOT / "docs/cutracer.md").read_text()
ROWS = [
    [cell.strip() for cell in line.split("|")[1:-1]]
    for line in PAGE.splitlines()
    if line.startswith("| ") and "| Status |" not in line
]


def test_every_row_has_a_status_a_reason_and_tests_that_exist():
    tests = set()
    for path in ROOT.glob("src/**/*_test.cpp"):
        names = re.findall(r"^TEST(?:_[FP])?\((\w+),\s+(\w+)\)", path.read_text(), re.MULTILINE)
        tests.update(map(".".join, names))
    for path in ROOT.glob("tests/**/test_*.py"):
        tests.update(re.findall(r"^def (test_\w+)", path.read_text(), re.MULTILINE))
    assert ROWS
    for what, status, reason, cited in ROWS:
        assert status in {"same", "better", "different"}, what
        assert reason or status == "same", what
        named = set(re.findall(r"`([^`]+)`", cited))
        assert named, what
        assert named - tests == set(), what


def test_every_variable_of_the_peer_has_a_row():
    manual = (ROOT / "docs/settings.md").read_text()
    variables = re.findall(r", `(?!WARPLENS_)(?:CUTRACER_)?([A-Z_]+)`", manual)
    listed = set(re.findall(r"`([A-Z_]+)[`=]", " ".join(row[0] for row in ROWS)))
    assert variables
    assert set(variables) - listed == set()


def test_the_removed_variable_is_ignored(tmp_path):
    library = tmp_path / "library.so"
    library.touch()
    words = ["trace", "--library", library, "-o", tmp_path, "--mirror-log", "off", "--", "true"]
    finished = warplens(*words, env={"CUTRACER_JSON_ENGINE": "junk"})
    assert (finished.returncode, finished.stderr) == (0, b"")
