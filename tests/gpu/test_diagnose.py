"""One command takes a race or a hang to a report."""

import json
import os
import shutil
from pathlib import Path

import pytest

from bench import process, product
from tests.gpu.races import corpus
from tests.gpu.races.checker import RACES
from tests.gpu.races.tags import tagged
from tests.gpu.tracer import succeeded

pytestmark = pytest.mark.campaigns


@pytest.fixture
def env(cache):
    path = os.pathsep.join([str(product.WARPLENS.parent), os.environ["PATH"]])
    return {"WARPLENS_CACHE_DIR": cache, "CASE_STRICT": "1", "CASE_TIMEOUT_S": "40", "PATH": path}


def diagnose(tmp_path, env, case, output):
    words = [
        "diagnose",
        "-o",
        tmp_path / output,
        "--out-dir",
        tmp_path / "steps",
        "--budget",
        "120",
    ]
    finished = process.run([product.WARPLENS, *words, "--", *RACES, f"{case}_buggy"], env, 200)
    assert finished.status == 1, finished.describe()
    if kept := os.environ.get("WARPLENS_FIGURES"):
        shutil.copytree(tmp_path, Path(kept) / "diagnose" / case, dirs_exist_ok=True)
    findings = json.loads((tmp_path / "steps/check.json").read_text())["findings"]
    return (tmp_path / output).read_text(), findings


def lines_of(finding):
    return {(Path(place["file"]).name, place["line"]) for place in finding["locations"]}


def test_a_tma_race_gets_a_replay_command_that_works(tmp_path, env):
    case = "tma_read_before_wait"
    page, (finding,) = diagnose(tmp_path, env, case, "report.html")
    source = corpus.FOLDER / f"{case}.cu"
    assert lines_of(finding) >= tagged(source, "race-a") | tagged(source, "race-b")
    replay = json.loads((tmp_path / "steps/reproduce_report.json").read_text())["replay_command"]
    assert finding["message"] in page
    assert "reproducing_config.json" in page
    replayed = process.run(["sh", "-c", f"cd {tmp_path} && {replay}"], env)
    assert replayed.status == 1
    assert "FAIL" in replayed.output


def test_an_mbarrier_hang_gets_its_cause(tmp_path, env):
    page, findings = diagnose(tmp_path, env, "hang_arrive_count", "report.html")
    assert lines_of(findings[0]) >= tagged(corpus.FOLDER / "hang_arrive_count.cu", "hang")
    assert "missing-arrivals" in page


def test_the_sanitizers_log_can_be_merged(tmp_path, env):
    command = ["--", *RACES, "raw_lookup_table_buggy"]
    env = {**env, "CASE_STRICT": "0"}
    ran = process.run([product.WARPLENS, "compute-sanitizer", "-o", tmp_path, *command], env)
    log = tmp_path / "racecheck.log"
    if "Race reported" not in log.read_text():
        pytest.skip(f"compute-sanitizer does not work here: {log.read_text()[-200:]}")
    succeeded(ran)
    merged = process.run([product.WARPLENS, "check", "--sanitizer-log", log, *command], env)
    assert "racecheck" in merged.output
