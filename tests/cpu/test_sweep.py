"""The sweep with the real command, and cases that stand in for a GPU."""

import importlib.util
import json
import lzma
import math
import os
import pickle
import re
import sys
import zipfile
from array import array
from pathlib import Path

import pytest

from bench import process
from bench.product import ROOT
from sweep import accepted, archives, catalog, keep, lane, memory
from sweep.link import Deadline
from sweep.outcome import CheckProgress, Event, Kernel, Outcome
from sweep.outputs import Array, difference
from sweep.report import build
from sweep.schedule import Schedule
from sweep.settings import Files, Settings
from tests.cpu.fake_sweep_cases import RACE

MODULE = "tests.cpu.fake_sweep_cases"


@pytest.fixture
def sweep(tmp_path):
    def run(cases, *options, status, module=MODULE):
        report = tmp_path / "sweep.json"
        command = [sys.executable, "-m", "sweep", "--device", "cpu", "--lanes", 1]
        command += ["--modules", module, "--cases", f"/({cases})$", "--folder", tmp_path]
        env = {"WARPLENS_DIST": os.environ["WARPLENS_BUILD_DIR"], "PYTHONPATH": str(ROOT)}
        finished = process.run([*command, "--json", report, *options], env)
        assert finished.status == status, finished.describe(60)
        assert not list(tmp_path.glob("warplens-sweep-*"))
        return json.loads(report.read_text()) if report.exists() else None, finished.output

    return run


def short(case):
    return case.partition("/")[2]


def events(report):
    return {
        (event["kind"], event["way"], short(case))
        for event in report["events"]
        for case in event["cases"]
    }


def verdicts(report):
    return {short(case["case"]): case["verdict"] for case in report["cases"]}


@pytest.mark.parametrize("lanes", [1, 3])
def test_counts_each_kernel_once_and_passes_with_an_accepted_finding(sweep, lanes):
    report, text = sweep("good_.*|grouped|raises|crash_native", "--lanes", lanes, status=0)
    total = report["total"]
    assert (total["kernels"], total["instrumented"], total["checked_launches"]) == (2, 2, 4)
    assert (total["identical"], total["skipped"]) == (3, 2)
    (finding,) = report["findings"]
    assert "operand B" in finding["accepted_because"]
    assert "ZeroDivisionError" in text
    assert "100.00%" in text


def test_a_finding_names_its_case_and_can_be_found_again_from_what_is_kept(sweep, tmp_path):
    report, text = sweep("good_.*|racy", "--keep", tmp_path / "kept", status=1)
    (finding,) = report["findings"]
    assert [short(case) for case in finding["cases"]] == ["racy"]
    for side in RACE["sides"]:
        assert f"pc {side['pc']}: {side['sass']}" in text
    with zipfile.ZipFile(tmp_path / "kept/kept-1.zip") as archive:
        archive.extractall(tmp_path / "unpacked")
    (folder,) = (tmp_path / "unpacked/kernels").iterdir()
    warplens = Path(os.environ["WARPLENS_BUILD_DIR"]) / "bin/warplens"
    for words in (
        ["analyze", "data-race", folder / "race.wlt"],
        ["report", folder / "report.json"],
    ):
        assert f"in {RACE['kernel']}" in process.run([warplens, *words]).output
    assert "earlier sweep" in sweep("racy", "--keep", tmp_path / "kept", status=2)[1]


def test_goes_on_after_a_crash_or_a_hang(sweep):
    report, text = sweep("racy|crash_(trace|check)|hang|good_last", "--case-limit-s", 4, status=1)
    assert events(report) == {
        ("crash", "trace", "crash_trace"),
        ("crash", "check", "crash_check"),
        ("timeout", "trace", "hang"),
    }
    assert verdicts(report)["good_last"] == "identical"
    assert len(report["findings"]) == 1
    assert "hang_in" in text


def test_keeps_the_logs_code_and_results_of_a_failure(sweep, tmp_path):
    cases = "fault|garbled|raises|integer_atomic|changed"
    sweep(cases, "--keep", tmp_path / "kept", status=1)
    with zipfile.ZipFile(tmp_path / "kept/kept-1.zip") as archive:
        kept = {
            name.replace("fake_sweep_cases_", ""): archive.read(name) for name in archive.namelist()
        }
    assert b"an illegal address" in kept["cases/fault-1/trace.log"]
    assert kept["cases/garbled-1/unreadable.wlt"] == b"garbled"
    assert b"in <lambda>" in kept["cases/raises-1/native.log"]
    results = [pickle.loads(kept[f"cases/changed-1/{way}.pickle"]) for way in ("native", "check")]
    assert 0 < difference(*results) < 1
    reports = {
        json.loads(data)["case"]: name
        for name, data in kept.items()
        if name.startswith("kernels/") and name.endswith(".json")
    }
    folders = {short(case): name.rpartition("/")[0] for case, name in reports.items()}
    assert kept[f"{folders['fault']}/trace.wlt"]
    assert kept[f"{folders['changed']}/race.wlt"]
    cubin = json.loads(kept[f"{folders['integer_atomic']}/report.json"])["cubin"]
    assert lzma.decompress(kept[cubin]) == b"its code"


def test_an_error_of_the_sweep_costs_one_case(sweep):
    report, _ = sweep("bad_reply|good_last", status=1)
    assert verdicts(report) == {"bad_reply": "failed", "good_last": "identical"}
    assert events(report) == {("sweep error", "native", "bad_reply")}


def test_the_report_stays_small_when_a_race_has_many_pairs():
    first, second = RACE["sides"]
    findings = [RACE | {"sides": [first | {"pc": hex(16 * n)}, second]} for n in range(500)]
    run = {"ways": [], "not_reached": [], "ended": True}
    (finding,) = build([Outcome("library", "case", findings=findings)], run)["findings"]
    assert (finding["pairs"], len(finding["examples"])) == (500, 3)


def test_a_tolerance_needs_evidence_that_order_matters(sweep):
    report, _ = sweep("changed|noisy.*|.*atomic", status=1)
    assert verdicts(report) == {
        "changed": "changed",
        "noisy": "close",
        "noisy_and_wrong": "changed",
        "atomic": "close",
        "integer_atomic": "changed",
    }
    assert ("changed", "check", "changed") in events(report)


@pytest.mark.parametrize(
    ("case", "kind", "way", "words"),
    [
        ("unchecked", "unchecked", "check", "FOO is not known"),
        ("unseen", "unchecked", "check", "counted no launch"),
        ("fallback", "fallback", "trace", "its block no longer fits"),
        ("cut_trace", "damaged", "trace", "Damaged"),
    ],
)
def test_a_gap_fails_and_belongs_to_its_case_alone(sweep, case, kind, way, words):
    report, text = sweep(f"good_.*|{case}", status=1)
    assert events(report) == {(kind, way, case)}
    assert words in text


def test_a_case_whose_only_kernel_meets_a_known_limit_passes(sweep):
    report, _ = sweep("good_.*|known_limit", status=0)
    assert events(report) == {("known limit", "check", "known_limit")}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def set_up(total_gib, available_gib):
        path = tmp_path / "meminfo"
        path.write_text(f"MemTotal: {total_gib << 20} kB\nMemAvailable: {available_gib << 20} kB\n")
        monkeypatch.setattr(memory, "_MEMINFO", path)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))

    return set_up


@pytest.mark.parametrize(("total_gib", "lanes"), [(8, 1), (125, 12), (1000, 16)])
def test_lanes_fit_the_memory_and_the_cores(machine, total_gib, lanes):
    machine(total_gib, total_gib)
    assert memory.default_lanes() == lanes


@pytest.mark.parametrize(("available_gib", "exits"), [(50, 1), (5, 2)])
def test_a_lane_starts_afresh_when_memory_is_short(
    machine, tmp_path, monkeypatch, available_gib, exits
):
    machine(100, available_gib)
    monkeypatch.setattr(lane, "_FEWEST_CASES_BEFORE_RESTART", 2)
    settings = Settings(("native",), "", "all", 1, 60, "cpu", False, tmp_path / "caches")
    never, outcomes = Deadline(math.inf), []
    schedule = Schedule([catalog.Suite(MODULE, MODULE, MODULE)], re.compile("good_|idle"), never)
    schedule.drive(lane.Lane(tmp_path / "lane", settings, never, None, outcomes.append))
    assert [outcome.verdict for outcome in outcomes if outcome.verdict] == ["identical"] * 3
    assert sum(outcome.case.startswith("exit after") for outcome in outcomes) == exits


@pytest.mark.parametrize("cases", ["idle", "raises", "no_such_case"])
def test_a_sweep_that_saw_no_kernel_does_not_pass(sweep, cases):
    sweep(cases, status=3)


def test_a_library_that_does_not_load_is_named(sweep):
    assert "No module named 'absent'" in sweep(".*", module="absent", status=3)[1]


def test_the_time_limit_says_what_it_left_out(sweep):
    report, _ = sweep("hang|good_last", "--limit-s", 3, status=3)
    assert report["not_reached"]
    assert "timeout" not in {kind for kind, _, _ in events(report)}


def doubles(*values):
    return [Array(array("d", values).tobytes(), 0.01)]


@pytest.mark.parametrize(
    ("expected", "actual", "result"),
    [
        (doubles(1, math.nan), doubles(1, math.nan), None),
        (doubles(0.0), doubles(-0.0), 0),
        (doubles(100, 1, math.inf), doubles(100, 1.5, math.inf), 0.5),
        (doubles(100, 1), doubles(100, math.nan), math.inf),
        (doubles(0), doubles(1), math.inf),
        (doubles(1), doubles(1, 1), math.inf),
        ([Array(b"1")], [Array(b"2")], math.inf),
    ],
)
def test_difference(expected, actual, result):
    assert difference(expected, actual) == result


@pytest.mark.parametrize(
    ("reason", "kind"),
    [("6136736 instructions, and the limit is 524288", "known limit"), ("cut short", "unchecked")],
)
def test_a_known_limit_excuses_only_its_own_reason(reason, kind):
    gap = {"kernel": "ncclDevKernel_SendRecv(args)", "reason": reason, "count": 1}
    report = {"summary": {"launches": 1}, "findings": [], "unchecked": [gap]}
    outcome = Outcome("nccl", "case")
    CheckProgress().add_news(report, "check", outcome)
    assert [event.kind for event in outcome.events] == [kind]


def test_an_accepted_kernel_can_still_have_another_race():
    kernel = "sm90_xmma_fprop_implicit_gemm_f16_g8_x"
    assert accepted.argument_for(kernel, "read-after-write", ["HGMMA R0 ;", "STS [R0], R1 ;"])
    assert not accepted.argument_for(kernel, "read-after-write", ["STS [R0] ;", "LDS R1, [R0] ;"])


def test_what_is_kept_is_bounded_and_reports_come_first(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "ARCHIVE_BYTES", 3 << 20)
    keeper = keep.Keeper(tmp_path / "kept")
    files = Files(tmp_path)
    files.traces.mkdir()
    for name in "abcdefghijklmn":
        (files.traces / "kernel_e_code.cubin").write_bytes(os.urandom(900_000))
        outcome = Outcome("library", "case", kernels={Kernel(name, "e", name, False)})
        outcome.events.append(Event("fallback", "trace", "a reason", name))
        keeper.keep(outcome, {"trace": files})
    names = []
    for path in (tmp_path / "kept").iterdir():
        assert path.stat().st_size <= 3 << 20
        with zipfile.ZipFile(path) as archive:
            names += [name.partition("/")[0] for name in archive.namelist()]
    assert (names.count("kernels"), names.count("cubins")) == (14, 8)


def test_the_catalog_names_every_module_of_cases():
    modules = {f"sweep.cases.{path.stem}" for path in (ROOT / "sweep/cases").glob("[a-z]*.py")}
    assert {suite.module for suite in catalog.SUITES} == modules
    assert all(importlib.util.find_spec(suite.runtime) for suite in catalog.SUITES)
