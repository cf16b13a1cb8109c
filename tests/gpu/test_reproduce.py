"""`reproduce`, `stress` and `reduce` on the races of the corpus, which never fail unaided."""

import json
import os
import shutil
from pathlib import Path

import pytest

from bench import process, product
from tests.gpu.races import corpus
from tests.gpu.races.checker import RACES
from tests.gpu.races.tags import tagged
from tests.gpu.tracer import opcode, succeeded

pytestmark = pytest.mark.campaigns

BY_STALLING = [
    "dsmem_entry",
    "mbar_wrong_parity",
    "named_bar_handoff",
    "raw_lookup_table",
    "slot_released_early",
    "tma_read_before_wait",
    "war_tile_loop",
]
BY_SLOWING = ["bulk_store_reuse", "cp_async_wait_count", "wgmma_operand_overwrite"]
REDUCED = ["named_bar_handoff", "raw_lookup_table", "war_tile_loop"]
LIMIT_S = 180


@pytest.fixture
def warplens(tmp_path, cache, request):
    def run(*words):
        env = {"WARPLENS_CACHE_DIR": cache, "CASE_STRICT": "1", "CASE_TIMEOUT_S": "10"}
        return process.run([product.WARPLENS, *words], env, LIMIT_S)

    yield run
    if kept := os.environ.get("WARPLENS_FIGURES"):
        name = request.node.name.replace("[", "-").strip("]")
        shutil.copytree(tmp_path, Path(kept) / "campaigns" / name, dirs_exist_ok=True)


def read(path):
    return json.loads(path.read_text())


def points_of(config):
    (kernel,) = config["kernels"].values()
    return kernel["instrumentation_points"].values()


def lines_of(point):
    return {(Path(frame["file"]).name, frame["line"]) for frame in point["source"]}


def racing_lines(case):
    source = corpus.FOLDER / f"{case}.cu"
    return tagged(source, "race-a") | tagged(source, "race-b")


def replay(warplens, folder, config, case, times=1):
    options = ["--delay-load-path", config, "-o", folder / "logs", "--no-dump-cubin"]
    return warplens("trace", *options, "--", *RACES, *[case] * times)


def role_of(point):
    """The outermost line is left out, since each twin has its own."""
    return opcode(point["sass"]), "gsb0" in point["sass"], point["source"][:-1]


def for_the_twin(warplens, folder, config, twin):
    """The same delay on the instructions of the same kind and line in the fixed kernel."""
    path = folder / "twin.json"
    survey = ["--delay-mode", "fixed", "--delay-ns", "1", "--delay-enable-prob", "0"]
    options = [*survey, "--delay-dump-path", path, "-o", folder / "logs", "--no-dump-cubin"]
    succeeded(warplens("trace", *options, "--", *RACES, twin))
    sites = read(path)
    for chosen in points_of(config):
        same = [point for point in points_of(sites) if role_of(point) == role_of(chosen)]
        assert same, chosen
        for point in same:
            point.update({key: chosen[key] for key in chosen.keys() - {"pc", "sass", "source"}})
    path.write_text(json.dumps(sites))
    return path


@pytest.mark.parametrize("case", BY_STALLING + BY_SLOWING)
def test_reproduce_makes_the_race_fail_and_leaves_its_twin_right(warplens, tmp_path, figures, case):
    command, findings = [*RACES, f"{case}_buggy"], tmp_path / "findings.json"
    assert warplens("check", "-f", "json", "-o", findings, "--", *command).status == 1
    succeeded(warplens("reproduce", findings, "-o", tmp_path, "--budget", "120", "--", *command))
    report = read(tmp_path / "reproduce_report.json")
    keys = ["delay", "with_delay", "without_delay", "seconds"]
    figures.add(attempts=len(report["attempts"]), **{key: report[key] for key in keys})
    assert report["with_delay"]["trials"] == report["without_delay"]["trials"] == 10
    assert report["with_delay"]["failures"] >= 9
    assert report["without_delay"]["failures"] == 0

    twin = f"{case}_fixed"
    config = for_the_twin(warplens, tmp_path, read(tmp_path / "reproducing_config.json"), twin)
    output = succeeded(replay(warplens, tmp_path, config, twin, times=20))
    assert output.count(f"PASS {twin}") == 20
    assert "warplens:" not in output


@pytest.mark.parametrize("case", BY_STALLING + BY_SLOWING)
def test_blind_stress_and_reduce(warplens, tmp_path, figures, case):
    command = ["--failure", "nonzero", "--", *RACES, f"{case}_buggy"]
    succeeded(warplens("stress", "--seed", "1", "-o", tmp_path, *command))
    stress = read(tmp_path / "stress_report.json")
    figures.add(reproduced=stress["reproduced"], trials=stress["completed_trials"])
    assert stress["completed_trials"] == len(stress["trials"]) > 0
    if case not in REDUCED:
        return

    # Long delays make the race show every time, which is what reduce relies on.
    long = ["--delay-ladder-ns", "100000", "-m", tmp_path / "all.json", "-o", tmp_path / "long"]
    succeeded(warplens("stress", "--seed", "1", *long, *command))
    minimal, report = tmp_path / "minimal.json", tmp_path / "reduce.json"
    files = ["-c", tmp_path / "all.json", "-m", minimal, "-o", report]
    succeeded(warplens("reduce", *files, "-s", "bisect", "--confirm-runs", "2", *command))
    figures.add(**read(report)["summary"])
    assert all(point["on"] for point in points_of(read(tmp_path / "all.json")))
    essential = [point for point in points_of(read(minimal)) if point["on"]]
    assert 1 <= len(essential) <= 2
    assert all(lines_of(point) & racing_lines(case) for point in essential)
    assert "FAIL" in replay(warplens, tmp_path, minimal, f"{case}_buggy").output
