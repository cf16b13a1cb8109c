"""`warplens diagnose` and `compute-sanitizer`, with scripts for programs and a GPU's recordings."""

import json
import shutil
import sys

import pytest

from tests.cpu.campaigns import Campaigns, validate
from tests.cpu.test_peer import warplens
from tests.cpu.test_schemas import ROOT

RECORDED = ROOT / "tests/recorded/delays/named_bar_handoff"
(RACE,) = json.loads((RECORDED / "findings.json").read_text())["findings"][:1]
RACING_STORE = RACE["sides"][0]["pc"]
CHECKED = {"count": 1, "checked": RACE["kernel"]}
FOUND = {"count": 1, "finding": RACE}


class Diagnose(Campaigns):
    def command(self, fails_if, *journal):
        shutil.copy(RECORDED / "triggering_config.json", self.folder / "sites.json")
        (self.folder / "journal.ndjson").write_text(
            "".join(json.dumps(line) + "\n" for line in journal)
        )
        scripts = ROOT / "tests/cpu"
        return [
            str(scripts / "fake_checked_program.sh"),
            sys.executable,
            "-IS",
            str(scripts / "fake_racy_program.py"),
            fails_if,
        ]

    def document(self, fails_if, *journal, status, options=()):
        self.run(
            "-o",
            "r.json",
            "--trials",
            "2",
            *options,
            "--",
            *self.command(fails_if, *journal),
            status=status,
        )
        return json.loads((self.folder / "r.json").read_text())


@pytest.fixture
def diagnose(tmp_path):
    return Diagnose("diagnose", tmp_path)


def test_a_race_comes_with_a_replay_command(diagnose):
    document = diagnose.document(f"at({RACING_STORE})", CHECKED, FOUND, status=1)
    reproduction = document["reproduction"]
    assert [finding["kind"] for finding in document["findings"]] == [RACE["kind"]]
    assert (reproduction["method"], reproduction["delay"]) == (
        "reproduce",
        "stall warp 0 for 20 us",
    )
    assert reproduction["with_delay"] == {"failures": 2, "trials": 2}
    assert (
        str(diagnose.folder / "warplens-diagnose/reproducing_config.json")
        in reproduction["replay_command"]
    )


def test_a_clean_check_ends_the_investigation(diagnose):
    assert "reproduction" not in diagnose.document("True", CHECKED, status=0)
    assert "trials" not in diagnose.files()


def test_a_race_that_stays_hidden_is_still_reported(diagnose):
    reproduction = diagnose.document("False", CHECKED, FOUND, status=1)["reproduction"]
    assert not reproduction["reproduced"]
    assert "does not clear them" in reproduction["note"]
    assert "None of 15 trials with random delays failed" in reproduction["note"]


def test_what_the_check_could_not_see_is_stressed_and_reduced(diagnose):
    unseen = {"count": 1, "running": "other"}
    document = diagnose.document(f"stressed or at({RACING_STORE})", CHECKED, unseen, status=3)
    reproduction = document["reproduction"]
    assert reproduction["method"] == "stress"
    assert [point["pc"] for point in reproduction["points"]] == [RACING_STORE]
    assert "minimal_config.json" in reproduction["replay_command"]


def test_a_check_that_never_ends_is_followed_by_the_debugger(diagnose):
    (diagnose.folder / "slow").touch()
    document = diagnose.document("False", CHECKED, status=3, options=["--timeout", "3"])
    assert any("within --timeout" in item["reason"] for item in document["unchecked"])
    assert "hang.log" in diagnose.files("warplens-diagnose")


def test_the_timeout_holds_for_the_trials_of_reproduce(diagnose):
    # Left to itself, reproduce allows a trial at least ten seconds.
    options = ["--timeout", "4", "--timeout-reproduces", "--trials", "1"]
    command = diagnose.command(f"at({RACING_STORE}) and sleep(9)", CHECKED, FOUND)
    diagnose.run("-o", "r.json", *options, "--", *command, status=1)
    reproduction = json.loads((diagnose.folder / "r.json").read_text())["reproduction"]
    assert (reproduction["method"], reproduction["reproduced"]) == ("reproduce", True)


def test_a_unit_gives_cutracers_session(diagnose, tmp_path):
    (tmp_path / "work").mkdir()
    inner = Diagnose("diagnose", tmp_path / "work")
    argv = inner.command("False", CHECKED, FOUND)
    oracle = {"argv": [*argv[:-1], f"not at({RACING_STORE})"]}
    unit = {"unit_id": "u1", "argv": argv, "cwd": "work", "oracle": oracle, "env": {"A": "b"}}
    (tmp_path / "unit.json").write_text("\ufeff" + json.dumps(unit, indent=1), newline="\r\n")
    diagnose.run("unit.json", "--out", "session.json", "--trials", "2", "-o", "r.md")
    session = validate(json.loads((tmp_path / "session.json").read_text()), "diagnose_session")
    explanation = session["explanation"]
    assert (session["session_id"], session["status"]) == ("u1", "completed")
    assert (explanation["race_class"], explanation["confidence"]) == (RACE["kind"], "H")
    assert f"cd {tmp_path}/work && warplens trace" in (tmp_path / "r.md").read_text()


@pytest.mark.parametrize(
    ("unit", "words", "status", "message"),
    [
        ('{"unit_id": "u"}', [], 2, "lacks 'unit_id' or 'argv'"),
        ('{"unit_id": "u", "argv": "x"}', [], 2, "'argv' is not a list of strings"),
        ('{"unit_id": "u", "ar', [], 2, "not one whole JSON object"),
        ("[" * 100, [], 2, "nests over"),
        ('{"unit_id": "u", "argv": ["true"]}', ["--out", "unit.json"], 2, "unit.json"),
        ("{}", ["--", "true"], 2, "either a command or a unit"),
        ("{}", ["--distributed"], 1, "use --slurm"),
        ("{}", ["--distributed", "--local"], 2, "drop one"),
    ],
)
def test_bad_units(diagnose, unit, words, status, message):
    (diagnose.folder / "unit.json").write_text(unit)
    assert message in diagnose.run("unit.json", *words, status=status)


@pytest.mark.parametrize("has_tensor_flag", [True, False])
def test_compute_sanitizer_gets_its_flags_and_no_injection(tmp_path, has_tensor_flag):
    tool = tmp_path / "sanitizer"
    usage = "--check-tensor-ops" if has_tensor_flag else "usage"
    tool.write_text(
        f'#!/bin/sh\n[ "$1" = --help ] && echo " {usage}" && exit\n'
        'echo "$A|$CUDA_INJECTION64_PATH|$*"; exit 9\n'
    )
    tool.chmod(0o755)
    words = [
        "--compute-sanitizer",
        tool,
        "--tool",
        "memcheck",
        "--env",
        "A=b c",
        "-o",
        tmp_path / "5%",
    ]
    finished = warplens(
        "compute-sanitizer", *words, "--", "true", "-x", env={"CUDA_INJECTION64_PATH": "x"}
    )
    flags = f"--tool memcheck --target-processes all --log-file {tmp_path}/5%%/memcheck.log"
    flags += " --check-tensor-ops yes" * has_tensor_flag
    assert finished.stdout.decode() == f"b c||{flags} --report-api-errors explicit true -x\n"
    assert finished.returncode == 9
    assert (b"Warning" in finished.stderr) != has_tensor_flag


@pytest.mark.parametrize("oracle", ["program", "true"])
def test_an_oracle_that_always_fires_or_never_runs_delayed_is_not_clean(diagnose, oracle):
    argv = diagnose.command("False", CHECKED)
    unit = {
        "unit_id": "u",
        "argv": argv,
        "oracle": {"argv": argv if oracle == "program" else ["true"]},
    }
    (diagnose.folder / "unit.json").write_text(json.dumps(unit))
    diagnose.run("unit.json", "--out", "session.json", "--trials", "1")
    assert json.loads((diagnose.folder / "session.json").read_text())["status"] == "inconclusive"


def test_a_secret_stays_out_of_the_replay_command(diagnose):
    command = [
        "HF_TOKEN=hidden-1",
        "SIZE=a b",
        *diagnose.command(f"at({RACING_STORE})", CHECKED, FOUND),
    ]
    diagnose.run("-o", "r.json", "--trials", "1", "--", *command, status=1)
    replay = json.loads((diagnose.folder / "r.json").read_text())["reproduction"]["replay_command"]
    assert """-- HF_TOKEN="$HF_TOKEN" 'SIZE=a b' """ in replay


def test_the_commands_variables_do_not_choose_where_ai_sends(diagnose):
    command = ["OPENAI_BASE_URL=http://127.0.0.1:9/v1", *diagnose.command("False", CHECKED, FOUND)]
    check = Campaigns("check", diagnose.folder)
    own = "http://127.0.0.1:7/v1"
    output = check.run(
        "--ai-dry-run", "--ai-model", "m", "--", *command, status=1, OPENAI_BASE_URL=own
    )
    assert f"POST {own}" in output


def test_copies_alone_are_no_evidence_of_a_race():
    assert warplens("analyze", "all", ROOT / "tests/recorded/tma_trace").returncode == 3
