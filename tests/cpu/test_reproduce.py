"""`warplens reproduce`, with a script for a program."""

import json
import shutil
import signal
import sys

import pytest

from tests.cpu.campaigns import PATIENCE_S, Campaigns, validate, wait_until
from tests.cpu.test_schemas import ROOT

KERNEL = "k(int*, int)"
SITES = {
    16: ("STS [R0], R1 ;", 7),
    48: ("LDS R2, [R0] ;", 9),
    64: ("UBLKCP.G.S [UR6], [UR5], UR8 ;", 11),
    80: ("HGMMA.64x8x16.F32 R24, gdesc[UR4], R24 ;", 13),
    96: ("HGMMA.64x8x16.F32 R24, gdesc[UR8], R24, gsb0 ;", 13),
}


def side(pc, warp, cta=0, **changes):
    sass, line = SITES[pc]
    place = {
        "function": "_Z1kPii",
        "pc": pc,
        "sass": sass,
        "frames": [{"file": "k.cu", "line": line}],
    }
    return {"action": "write", "cta": [cta, 0, 0], "warp": warp, **place, **changes}


def finding(*sides, **changes):
    common = {"kind": "read-after-write", "severity": "error", "kernel": KERNEL, "message": "m"}
    return {**common, "locations": [], "sides": sides, **changes}


WRITE_THEN_READ = finding(side(16, 1), side(48, 6))


class Reproduce(Campaigns):
    def prepare(self, fails_if, findings):
        points = {
            pc: {
                "sass": sass,
                "on": False,
                "delay": 1,
                "source": [{"file": "/b/k.cu", "line": line}],
            }
            for pc, (sass, line) in SITES.items()
        }
        kernel = {
            "kernel_name": "_Z1kPii",
            "kernel_checksum": "1",
            "instrumentation_points": points,
        }
        (self.folder / "sites.json").write_text(json.dumps({"kernels": {"_Z1kPii_1": kernel}}))
        text = json.dumps({"findings": findings, "unchecked": []}, indent=1)
        (self.folder / "found.json").write_text("\ufeff" + text, newline="\r\n")
        return [
            "found.json",
            "--",
            sys.executable,
            "-IS",
            ROOT / "tests/cpu/fake_racy_program.py",
            fails_if,
        ]

    def attempt(self, fails_if, *options, findings=(WRITE_THEN_READ,), status=0):
        return self.run(*options, *self.prepare(fails_if, findings), status=status)


@pytest.fixture
def reproduce(tmp_path):
    return Reproduce("reproduce", tmp_path)


def test_the_usual_winner_is_delayed_first_and_both_rates_are_measured(reproduce):
    output = reproduce.attempt("at(16, warp_mask=2)")
    report = reproduce.report()
    assert len(report["attempts"]) == 1
    assert report["with_delay"] == {"failures": 10, "trials": 10}
    assert report["without_delay"] == {"failures": 0, "trials": 10}
    assert "stall warp 1 for 20 us" in output
    assert "/b/k.cu:7" in output
    assert "10 of 10 with the delay, 0 of 10 without" in output
    assert f"Replay: {report['replay_command']}" in output
    validate(json.loads((reproduce.folder / report["config_path"]).read_text()), "delay_config")
    assert "reproduce.work" not in reproduce.files()


@pytest.mark.parametrize(
    ("sides", "fails_if", "delay"),
    [
        (
            (side(16, 1), side(48, 6)),
            "at(48, warp_mask=0xf0, delay=200000)",
            "stall warpgroup 1 for 200 us",
        ),
        (
            (side(16, 0, cta=3), side(48, 0)),
            "at(16, cta=[3, 0, 0])",
            "stall every warp of CTA (3,0,0) for 20 us",
        ),
        (
            (side(64, 0), side(16, 0)),
            "at(64, method='slow')",
            "queue about 20 us of work ahead of the copy",
        ),
        (
            (side(80, 0), side(16, 1)),
            "at(96, method='slow')",
            "issue the wgmma as late as its wait allows",
        ),
        (
            ({**side(16, 1), "pc": 4096}, side(48, 6)),
            "at(16, warp_mask=2)",
            "stall warp 1 for 20 us",
        ),
    ],
    ids=["second_side", "other_cta", "copy", "wgmma", "compiled_again"],
)
def test_it_finds_the_delay_that_matters(reproduce, sides, fails_if, delay):
    reproduce.attempt(fails_if, "--trials", "2", findings=[finding(*sides)])
    assert reproduce.report()["delay"] == delay


def test_a_delay_that_works_now_and_then_gives_way_to_one_that_always_does(reproduce):
    reproduce.attempt("at(16, warp_mask=2, delay=20000) and count % 3 == 0 or at(48, delay=200000)")
    report = reproduce.report()
    assert report["attempts"][0]["verdict"] == "reproduced"
    assert report["with_delay"] == {"failures": 10, "trials": 10}


def test_not_reproduced_clears_nothing(reproduce):
    output = reproduce.attempt("False", status=1)
    report = reproduce.report()
    assert (report["reproduced"], report["untried"], len(report["attempts"])) == (False, 0, 24)
    assert "This does not clear the findings" in output
    assert "reproducing_config.json" not in reproduce.files()


def test_a_rerun_that_fails_sets_each_earlier_config_aside(reproduce):
    config = reproduce.folder / "reproducing_config.json"
    kept = {}
    for number, pc in enumerate((16, 48), start=1):
        reproduce.attempt(f"at({pc})", "--trials", "1")
        name = f"reproducing_config.earlier-{number}.json"
        kept[name] = config.read_text()
        assert f"is now {name}" in reproduce.attempt("True", "--trials", "1", status=1)
        assert not config.exists()
    assert {name: (reproduce.folder / name).read_text() for name in kept} == kept


def test_a_link_to_an_earlier_config_stays_with_a_warning(reproduce):
    (reproduce.folder / "old.json").write_text("{}")
    (reproduce.folder / "link.json").symlink_to("old.json")
    output = reproduce.attempt("True", "--trials", "1", "-m", "link.json", status=1)
    assert "link.json is not from this run" in output
    assert (reproduce.folder / "link.json").read_text() == "{}"


def test_failures_that_need_no_delay_are_no_reproduction(reproduce):
    assert "already ends with a non-zero exit status" in reproduce.attempt("True", status=1)
    reproduce.attempt("count % 2 == 0", status=1)
    assert reproduce.report()["without_delay"]["failures"] > 0


def test_neither_the_tracer_nor_one_chance_failure_passes_for_the_race(reproduce):
    assert "even with no delay on" in reproduce.attempt("traced", status=1)
    (reproduce.folder / "trials").unlink()
    reproduce.attempt("count in (3, 4)", status=1)
    assert reproduce.report()["attempts"][0]["with_delay"] == {"failures": 1, "trials": 10}


def test_the_budget_ends_a_trial_without_making_it_a_failure(reproduce):
    reproduce.attempt("on and sleep(600)", "--budget", "5", "--timeout-reproduces", status=1)
    assert reproduce.report()["trials"][-1]["problem"] == "the time budget ran out"


def test_a_hang_can_be_the_failure(reproduce):
    reproduce.attempt(
        "on and sleep(600)", "--timeout", "2", "--timeout-reproduces", "--trials", "1"
    )


def test_an_interrupt_leaves_a_report(reproduce):
    process = reproduce.start(*reproduce.prepare("on and sleep(600)", [WRITE_THEN_READ]))
    wait_until(lambda: reproduce.lines("trials") == ["..."])
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=PATIENCE_S)
    assert (process.returncode, reproduce.report()["problem"]) == (130, "interrupted")


@pytest.mark.parametrize(
    ("findings", "options", "message"),
    [
        ([], [], "has no race to reproduce"),
        ([finding(side(16, 1), kind="hang")], [], "has no race to reproduce"),
        ([WRITE_THEN_READ], ["--finding", "2"], "found.json has 1"),
        ([WRITE_THEN_READ], ["--report", "found.json"], "would be overwritten"),
        ([{**WRITE_THEN_READ, "kernel": "other"}], [], "no longer have the findings' instructions"),
        ([{"kind": 3}], [], "holds no findings"),
    ],
)
def test_unfit_input_is_status_2(reproduce, findings, options, message):
    assert message in reproduce.attempt("False", *options, findings=findings, status=2)


RECORDED = ROOT / "tests/recorded/delays"


@pytest.mark.parametrize("case", ["named_bar_handoff", "tma_read_before_wait"])
def test_the_first_attempt_is_the_delay_that_worked_on_a_gpu(reproduce, case):
    words = reproduce.prepare("on", [])
    shutil.copy(RECORDED / case / "findings.json", reproduce.folder / "found.json")
    shutil.copy(RECORDED / case / "triggering_config.json", reproduce.folder / "sites.json")
    reproduce.run("--trials", "1", *words)
    chosen, worked = (
        validate(json.loads((folder / "reproducing_config.json").read_text()), "delay_config")
        for folder in (reproduce.folder, RECORDED / case)
    )
    for config in (chosen, worked):
        for kernel in config["kernels"].values():
            del kernel["timestamp"]
    assert chosen == worked


def test_a_stored_report_fits_the_schema():
    report = json.loads((RECORDED / "named_bar_handoff/reproduce_report.json").read_text())
    assert validate(report, "reproduce_report")["version"] == 1
