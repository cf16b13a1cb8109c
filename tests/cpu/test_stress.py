"""`warplens stress` and the local runner, with a shell script for a program."""

import json
import os
import shutil
import signal

import pytest

from tests.cpu.campaigns import PATIENCE_S, PROGRAM, Campaigns, is_alive, validate, wait_until

ONE_TRIAL = ("--delay-ladder-ns", "1000", "--attempts-per-delay", "1")
LONG_DELAY_RACES = "echo said $WARPLENS_DELAY_NS; [ $WARPLENS_DELAY_NS -ge 10000 ]"
NOTE_TRIAL = 'echo "$WARPLENS_DELAY_NS $WARPLENS_DELAY_SEED" >>ran; '
# The third trial waits for as long as the file `block` is there.
BLOCK_THIRD = NOTE_TRIAL + "if [ -e block -a $(wc -l <ran) = 3 ]; then sleep 600; fi; false"
# A child, and a grandchild in a session of its own whose parent has gone.
LEAVE_FAMILY = (
    "echo $$ >>pids; sleep 600 & echo $! >>pids; (setsid sleep 600 & echo $! >>pids); : >ready; "
)


@pytest.fixture
def stress(tmp_path):
    return Campaigns("stress", tmp_path)


def verdicts(report):
    return [trial["verdict"] for trial in report["trials"]]


def test_it_stops_at_the_first_delay_that_reproduces(stress):
    output = stress.run("-o", "out", "--", PROGRAM, LONG_DELAY_RACES)
    report = stress.report("out/stress_report.json")
    assert verdicts(report) == ["not_reproduced"] * 6 + ["reproduced"]
    assert (report["completed_trials"], report["reproduction_rate"]) == (7, 1 / 7)
    trigger = report["triggering_config"]
    assert (trigger["delay_ns"], trigger["warpgroup_id"], trigger["attempt_index"]) == (
        10000,
        None,
        0,
    )
    assert [point["source"] for point in trigger["points"]] == [[{"file": "k.cu", "line": 7}]]
    config = json.loads((stress.folder / trigger["config_path"]).read_text())
    assert (config["delay_ns"], config["warplens"]["seed"]) == (10000, trigger["seed"])
    assert stress.files() == {"out"}
    assert stress.files("out") == {
        "delay-10000-wg-None-attempt-0.json",
        "triggering_config.json",
        "stress_report.json",
        "stress.log",
    }
    assert stress.lines("out/stress.log").count("said 5000") == 3
    assert "[7/15] 10000 ns, attempt 0: reproduced" in output
    assert "Reproduced in 1 of 7 trials (14%)" in output


def test_a_rerun_that_finds_nothing_sets_the_earlier_config_aside(stress):
    stress.run(*ONE_TRIAL, "--", PROGRAM, "true")
    found = (stress.folder / "triggering_config.json").read_text()
    assert "is not from this run" in stress.run(*ONE_TRIAL, "--", PROGRAM, "false")
    assert "triggering_config.json" not in stress.files()
    assert (stress.folder / "triggering_config.earlier-1.json").read_text() == found


def test_a_passing_test_is_not_silently_taken_for_a_race(stress):
    assert "give --failure nonzero" in stress.run(PROGRAM, "true")
    output = stress.run("--failure", "nonzero", *ONE_TRIAL, PROGRAM, "true")
    assert "This does not show that there is no race" in output


def test_only_our_own_library_may_be_injected_already(stress):
    ours = stress.folder / "lib/libwarplens.so"
    for folder in ("bin", "lib"):
        (stress.folder / folder).mkdir()
    ours.touch()
    stress.warplens = shutil.copy(stress.warplens, stress.folder / "bin")
    words = ("--library", "", "--", PROGRAM, "true")
    stress.run(*words, CUDA_INJECTION64_PATH=str(ours))
    assert "is already set" in stress.run(*words, status=1, CUDA_INJECTION64_PATH="tracer.so")


def test_it_loops_over_delays_then_warpgroups_then_attempts(stress):
    script = 'echo "$WARPLENS_DELAY_NS/$WARPLENS_DELAY_WARPGROUP_ID" >>ran; '
    script += "[ $WARPLENS_DELAY_WARPGROUP_ID = 0 ]"
    stress.run(
        *("--delay-ladder-ns", "7, 5", "--warpgroup-ids", "2,0", "--attempts-per-delay", "2"),
        *("--no-stop-on-first", "-m", "a/found.json", "--report", "b/r.json"),
        *("--", PROGRAM, script),
    )
    assert stress.lines("ran") == ["7/2", "7/2", "7/0", "7/0", "5/2", "5/2", "5/0", "5/0"]
    report = stress.report("b/r.json")
    assert (report["reproductions"], report["reproduction_rate"]) == (4, 0.5)
    assert json.loads((stress.folder / "a/found.json").read_text())["delay_ns"] == 7
    assert "delay-5-wg-0-attempt-1.json" in stress.files()


def test_seeds_differ_between_trials_and_follow_from_the_campaigns(stress):
    def seeds(*words):
        stress.run("--delay-ladder-ns", "1,2", *words, "--", PROGRAM, NOTE_TRIAL + "false")
        recorded = [trial["seed"] for trial in stress.report()["trials"]]
        assert [line.split()[1] for line in stress.lines("ran")[-6:]] == recorded
        return recorded

    first = seeds()
    assert len(set(first)) == 6
    assert seeds("--seed", stress.report()["seed"]) == first
    assert not set(seeds("--seed", str(2**64 - 1))) & set(first)


@pytest.mark.parametrize(
    ("flags", "script", "verdict"),
    [
        ([], "exit 3", "not_reproduced"),
        ([], "no-such-program", "infra_error"),
        (["--not-interesting-exit-codes", "1,3"], "exit 3", "not_reproduced"),
        (["--not-interesting-exit-codes", "1,3"], "exit 2", "infra_error"),
        (["--failure", "nonzero"], "exit 0", "not_reproduced"),
        (["--failure", "nonzero"], "kill -ABRT $$", "reproduced"),
        (["--failure", "nonzero"], "kill 0", "reproduced"),
        (["--failure", "nonzero"], "no-such-program", "infra_error"),
        (["--failure", "3,4"], "exit 4", "reproduced"),
        (["--failure", "3,4"], "exit 5", "infra_error"),
        (["--failure", "nonzero", "--timeout", "0.05"], "sleep 600", "timed_out"),
        (["--timeout", "2", "--timeout-reproduces"], "sleep 600", "reproduced"),
        ([], 'echo "{" >"$WARPLENS_DELAY_DUMP_PATH"', "infra_error"),
        ([], 'rm "$WARPLENS_DELAY_DUMP_PATH"', "not_delayed"),
    ],
)
def test_verdicts(stress, flags, script, verdict):
    has_verdict = verdict in ("reproduced", "not_reproduced")
    stress.run(*ONE_TRIAL, *flags, "--", PROGRAM, script, status=0 if has_verdict else 1)
    report = stress.report()
    assert verdicts(report) == [verdict]
    assert report["completed_trials"] == has_verdict
    assert ("triggering_config.json" in stress.files()) == (verdict == "reproduced")


def test_it_says_why_nothing_was_delayed(stress):
    (stress.folder / "delay-1000-wg-None-attempt-0.json").write_text('{"kernels": {}}')
    assert "no trial loaded the tracer" in stress.run(*ONE_TRIAL, "--", "true", status=1)
    script = 'rm "$WARPLENS_DELAY_DUMP_PATH"'
    output = stress.run(*ONE_TRIAL, "-k", "gemm", "--", PROGRAM, script, status=1)
    assert "check that -k 'gemm' matches" in output
    for script in (': >"$WARPLENS_DELAY_RECEIPT"', 'echo native k >>"$WARPLENS_DELAY_RECEIPT"'):
        assert "no warp had a delay" in stress.run(*ONE_TRIAL, "--", PROGRAM, script, status=1)
    script = 'echo native other >>"$WARPLENS_DELAY_RECEIPT"'
    assert "other ran with no delays" in stress.run(*ONE_TRIAL, "--", PROGRAM, script)


def test_a_command_that_cannot_start_is_an_error(stress):
    assert "cannot run ./absent" in stress.run("--", "./absent", status=127)
    broken = stress.folder / "broken"
    broken.write_text("#!/no/such/interpreter\n")
    broken.chmod(0o755)
    output = stress.run(*ONE_TRIAL, "--failure", "nonzero", "--", "./broken", status=1)
    assert "cannot run ./broken" in output
    assert [trial["end"] for trial in stress.report()["trials"]] == ["lost"]


def test_inherited_settings_do_not_reach_a_trial(stress):
    inherited = {
        "CUTRACER_DELAY_LOAD_PATH": "stale",
        "WARPLENS_DELAY_WARP_MASK": "stale",
        "CUTRACER_DELAY_NS": "stale",
        "WARPLENS_DELAY_RECEIPT": "stale",
        "KERNEL_FILTERS": "stale",
        "WARPLENS_SKIP": "stale",
        "CUTRACER_ANALYSIS": "stale",
        "WARPLENS_OUTPUT_DIR": "stale",
        "WARPLENS_CACHE_DIR": "kept",
    }
    command = ("CUTRACER_DELAY_MIN_NS=5", "MINE=a b", PROGRAM, "env >seen; cat >input")
    stress.run(*ONE_TRIAL, "--enable-prob", "0.25", "--", *command, **inherited)
    seen = dict(line.split("=", 1) for line in stress.lines("seen") if "=" in line)
    assert "stale" not in seen.values()
    expected = {
        "CUDA_INJECTION64_PATH": str(stress.folder / "tracer.so"),
        "WARPLENS_INSTRUMENT": "random_delay",
        "WARPLENS_DUMP_CUBIN": "0",
        "CUTRACER_DELAY_NS": "1000",
        "WARPLENS_DELAY_MIN_NS": "5",
        "WARPLENS_DELAY_ENABLE_PROB": "0.25",
        "WARPLENS_CACHE_DIR": "kept",
        "MINE": "a b",
    }
    assert expected.items() <= seen.items()
    assert stress.lines("input") == []


def test_the_order_of_completion_does_not_matter(stress):
    # The third trial reproduces at once, and the second only after that. The fourth never ends.
    script = """echo $$ >>pids; echo "$WARPLENS_DELAY_NS $CUDA_VISIBLE_DEVICES" >>ran
        case $WARPLENS_DELAY_NS in
          1) false;;
          2) until grep -q delay-3 stress.log && grep -q '^4' ran; do sleep 0.01; done;;
          4) sleep 600;;
        esac"""
    ladder = ("--delay-ladder-ns", "1,2,3,4,5", "--attempts-per-delay", "1")
    stress.run(*ladder, "--gpus", "0,1,1,GPU-f", "--", PROGRAM, script)
    report = stress.report()
    assert verdicts(report) == ["not_reproduced", "reproduced"]
    assert [trial["place"] for trial in report["trials"]] == ["0", "1"]
    assert sorted(stress.lines("ran")) == ["1 0", "2 1", "3 1", "4 GPU-f"]
    dumps = {name for name in stress.files() if name.startswith("delay-")}
    assert dumps == {"delay-2-wg-None-attempt-0.json"}
    assert not any(map(is_alive, stress.lines("pids")))


def test_all_gpus_are_those_that_are_visible(stress):
    script = "echo $CUDA_VISIBLE_DEVICES >>ran; false"
    words = ("--delay-ladder-ns", "1", "--attempts-per-delay", "2")
    stress.run(*words, "--gpus", "all", "--", PROGRAM, script, CUDA_VISIBLE_DEVICES="5,3")
    assert sorted(stress.lines("ran")) == ["3", "5"]
    stress.run(*words, "--", PROGRAM, script, CUDA_VISIBLE_DEVICES="5,3")
    assert stress.lines("ran")[2:] == ["5,3", "5,3"]


@pytest.mark.parametrize("ending", ["true", "trap '' TERM; sleep 600"])
def test_no_process_outlives_its_trial(stress, ending):
    words = ("--timeout", "2", "--timeout-reproduces")
    stress.run(*ONE_TRIAL, *words, "--", PROGRAM, LEAVE_FAMILY + ending)
    assert [is_alive(pid) for pid in stress.lines("pids")] == [False] * 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_the_campaign(stress, number):
    process = stress.start("--", PROGRAM, LEAVE_FAMILY + "sleep 600")
    wait_until((stress.folder / "ready").exists)
    assert all(map(is_alive, stress.lines("pids")))
    os.killpg(process.pid, number)
    process.communicate(timeout=PATIENCE_S)
    assert process.returncode == (-number if number == signal.SIGKILL else 128 + number)
    assert [is_alive(pid) for pid in stress.lines("pids")] == [False] * 3


def test_a_trial_that_is_killed_from_outside_runs_again(stress):
    script = "[ -e once ] || { : >once; kill $PPID; sleep 600; }"
    stress.run(*ONE_TRIAL, "--failure", "nonzero", "--", PROGRAM, script)
    (trial,) = stress.report()["trials"]
    assert (trial["verdict"], trial["dispatches"]) == ("not_reproduced", 2)
    stress.run(*ONE_TRIAL, "--", PROGRAM, "kill $PPID; sleep 600", status=1)
    (trial,) = stress.report()["trials"]
    assert (trial["verdict"], trial["dispatches"]) == ("infra_error", 3)


def interrupt_third(stress, *words, number=signal.SIGINT):
    (stress.folder / "block").touch()
    process = stress.start(*words)
    wait_until(lambda: len(stress.lines("ran")) == 3)
    assert "another campaign is using" in stress.run(*words, status=1)
    process.send_signal(number)
    process.communicate(timeout=PATIENCE_S)
    (stress.folder / "block").unlink()


def script_file(stress, text=BLOCK_THIRD):
    (stress.folder / "script").write_text(text)
    return ("--attempts-per-delay", "1", "--", PROGRAM, ". ./script")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_rerun_goes_on_where_it_stopped(stress, number):
    words = script_file(stress)
    interrupt_third(stress, *words, number=number)
    if number == signal.SIGINT:
        partial = stress.report()
        assert (partial["completed_trials"], partial["problem"]) == (2, "interrupted")
    for line in stress.lines("stress.work/journal.ndjson"):
        validate(json.loads(line), "campaign_journal")
    with (stress.folder / "stress.work/journal.ndjson").open("a") as journal:
        journal.write('{"key":"delay-10000-wg-None-attempt-0","trial":{"verdict":"repro')

    assert "Resuming after 2 trials" in stress.run(*words, SSH_TTY="another")
    ran = stress.lines("ran")
    assert [int(line.split()[0]) for line in ran] == [1000, 5000, 10000, 10000, 50000, 100000]
    assert ran[2] == ran[3]
    assert (stress.report()["completed_trials"], stress.report()["problem"]) == (5, None)

    stress.run(*words)
    assert len(stress.lines("ran")) == 11


@pytest.mark.parametrize("change", ["flag", "variable", "file", "no-resume"])
def test_other_inputs_start_afresh(stress, change):
    words = script_file(stress)
    interrupt_third(stress, *words)
    if change == "file":
        script_file(stress, BLOCK_THIRD + "\n")
    flags = {"flag": ["--failure", "9,10"], "no-resume": ["--no-resume"]}.get(change, [])
    env = {"PROBLEM_SIZE": "2"} if change == "variable" else {}
    output = stress.run(*flags, *words, status=int(change == "flag"), **env)
    assert len(stress.lines("ran")) == 3 + 5
    assert ("Starting afresh" in output) == (change != "no-resume")


def test_a_long_output_keeps_its_end(stress):
    stress.run(*ONE_TRIAL, "--", PROGRAM, "head -c 3000000 /dev/zero | tr '\\0' x; printf '\\nend'")
    assert stress.lines("stress.log")[-1] == "end"
    assert (stress.folder / "stress.log").stat().st_size < 1_100_000


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--delay-ladder-ns", "1e3"], "'1e3'"),
        (["--delay-ladder-ns", "5,5"], "listed twice"),
        (["--warpgroup-ids", "8"], "'8'"),
        (["--attempts-per-delay", "100000"], "over 100000 trials"),
        (["--enable-prob", "2"], "'2'"),
        (["--timeout", "nan"], "not a number of seconds"),
        (["--failure", "sometimes"], "give nonzero, zero"),
        (["--not-interesting-exit-codes", "0"], "both a race and none"),
        (["--gpus", "first"], "'first' is not a GPU"),
        (["--gpus", "0", "--slurm"], "--gpus names this machine's"),
        (["--sbatch-option=--gpus=1"], "add --slurm"),
        (["--delay-mode", "cluster", "--warpgroup-ids", "1"], "both warpgroups and"),
    ],
)
def test_bad_usage(stress, words, message):
    assert message in stress.run(*words, "--", "true", status=2)
    assert stress.files() == set()
