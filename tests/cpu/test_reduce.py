"""`warplens reduce`, with a shell script for a program."""

import json
import shlex
import signal

import pytest

from tests.cpu.campaigns import PATIENCE_S, PROGRAM, Campaigns, wait_until

PCS = range(16, 16 * 13, 16)
RACE = "on 48 160"
STRATEGIES = ["linear", "bisect"]


def make_config():
    def point(pc):
        return {
            "pc": pc,
            "sass": f"STS [R{pc // 16}] ;",
            "on": pc != 32,
            "delay": 1000 + pc,
            "cluster_seed": 9,
            "warp_mask": 15,
            "cluster_rank": 1,
            "source": [{"file": "tile.cuh", "line": pc // 16}, {"file": "k.cu", "line": 90}],
        }

    def kernel(checksum, pcs):
        return {
            "kernel_name": "_Z1kv",
            "kernel_checksum": checksum,
            "timestamp": "2025-01-01T00:00:00.000",
            "instrumentation_points": {str(pc): point(pc) for pc in pcs},
        }

    return {
        "version": "1.0",
        "delay_ns": 5000,
        "warplens": {"version": 1, "mode": "fixed", "seed": "7", "min_ns": 3, "warp_mask": 0},
        "kernels": {"_Z1kv_a": kernel("a", PCS[:5]), "_Z1kv_b": kernel("b", PCS[5:])},
    }


class Reductions(Campaigns):
    def start(self, *words, **env):
        return super().start("-c", "config.json", *words, **env)

    def minimal(self):
        return json.loads((self.folder / "minimal_config.json").read_text())

    def essential(self):
        """By the report, which must agree with the minimal config."""
        pcs = [int(point["pc_offset"]) for point in self.report()["essential_delay_points"]]
        assert pcs == sorted(point["pc"] for point in points_of(self.minimal()) if point["on"])
        return pcs


def points_of(config):
    kernels = config["kernels"].values()
    return [point for kernel in kernels for point in kernel["instrumentation_points"].values()]


@pytest.fixture
def reduce(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(make_config()))
    return Reductions("reduce", tmp_path)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_it_keeps_the_points_that_matter_with_all_their_fields(reduce, strategy):
    output = reduce.run("-s", strategy, "--", PROGRAM, "echo >>ran; " + RACE)
    expected = make_config()
    for point in points_of(expected):
        point["on"] = point["pc"] in (48, 160)
    assert reduce.minimal() == expected
    report = reduce.report()
    assert (report["summary"]["total_points"], reduce.essential()) == (11, [48, 160])
    assert report["essential_delay_points"][1]["kernel_key"] == "_Z1kv_b"
    assert (report["confirmation"]["reproductions"], report["problem"]) == (10, None)
    assert len(reduce.lines("ran")) == len(report["trials"]) == report["summary"]["iterations"] + 10
    assert "tile.cuh:3, inlined at k.cu:90: STS [R3] ; at 0x30 in k()" in output
    assert "Reproduced in 10 of 10 fresh runs" in output
    assert "minimal_config.json.work" not in reduce.files()


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_more_gpus_give_the_same_report(reduce, strategy):
    def outcome(*words):
        either = "on 16 112 || on 64 192 || on 80 96 176"
        flags = ("-s", strategy, "--confidence-runs", "3", "--confirm-runs", "2")
        reduce.run(*flags, *words, "--", PROGRAM, either)
        report = reduce.report()
        trials = [(trial["phase"], trial["points"], trial["verdict"]) for trial in report["trials"]]
        return reduce.essential(), report["summary"], trials

    assert outcome("--gpus", "0,1,2,3,4") == outcome()


@pytest.mark.parametrize(
    "line",
    [
        "{program} 'on 48'",
        'WHICH=48 {program} "on \\$WHICH"',
        "cd / && {program} 'on 48' >/dev/null",
        """{program} : && grep -B1 '"pc": 48,' "$CUTRACER_DELAY_LOAD_PATH" | grep -q true""",
        "CUDA_INJECTION64_PATH=tracer.so {program} 'on 48'",
    ],
)
def test_the_forms_of_a_test_line(reduce, line):
    line = line.format(program=shlex.quote(PROGRAM))
    reduce.run("-s", "bisect", "--confirm-runs", "0", "-t", line)
    assert reduce.essential() == [48]
    assert reduce.report()["metadata"]["test_script"] == line


def test_the_command_may_be_warplens_trace(reduce):
    script = '[ "$CUDA_INJECTION64_PATH" -ef tracer.so ] && on 48'
    reduce.run("-s", "bisect", "--", reduce.warplens, "trace", "--", PROGRAM, script)
    assert reduce.essential() == [48]


def test_an_ordinary_test_program(reduce):
    reduce.run("-s", "bisect", "--failure", "nonzero", "--", PROGRAM, "! on 96")
    assert reduce.essential() == [96]


def test_a_vote_copes_with_a_race_that_shows_now_and_then(reduce):
    every_third = f"{RACE} && echo >>hits && [ $(($(wc -l <hits) % 3)) = 0 ]"
    assert "--min-reproductions 1" in reduce.run("--", PROGRAM, every_third, status=1)
    assert reduce.report()["minimal_config_path"] is None
    assert "minimal_config.json" not in reduce.files()
    reduce.run("--confidence-runs", "3", "--min-reproductions", "1", "--", PROGRAM, every_third)
    assert reduce.essential() == [48, 160]
    confirmation = reduce.report()["confirmation"]
    assert (confirmation["reproductions"], confirmation["fell_back_from"]) == (3, None)


def test_a_majority_outvotes_a_fluke(reduce):
    fluke = f"{RACE} || {{ [ ! -e fluked ] && : >fluked; }}"
    reduce.run("--confidence-runs", "3", "--", PROGRAM, fluke)
    assert reduce.essential() == [48, 160]


def test_a_result_that_is_not_confirmed_gives_way_to_the_last_that_is(reduce):
    # One lucky run drops 160, and two more drop the points after it.
    lucky = f"{RACE} || {{ on 48 && echo >>luck && [ $(wc -l <luck) -le 3 ]; }}"
    output = reduce.run("--confirm-runs", "4", "--", PROGRAM, lucky)
    assert reduce.essential() == [48, 160, 176, 192]
    confirmation = reduce.report()["confirmation"]
    assert (confirmation["reproductions"], confirmation["fell_back_from"]) == (4, 1)
    assert "the config of 1 point was not confirmed: it reproduced in 0 of 4 runs" in output


def test_a_race_that_never_shows_again_is_a_failure(reduce):
    output = reduce.run("--", PROGRAM, "[ ! -e seen ] && : >seen", status=1)
    assert "not even the whole config reproduced in 10 fresh runs" in output
    assert len(reduce.essential()) == 11


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_failure_that_needs_no_delay_is_called_out(reduce, strategy):
    assert "with every delay off" in reduce.run("-s", strategy, "--", PROGRAM, "true")
    assert reduce.essential() == []


def test_a_hang_is_never_clean(reduce):
    words = ("--timeout", "0.05", "--", PROGRAM, "sleep 600")
    assert "--timeout-reproduces" in reduce.run(*words, status=1)
    assert reduce.report()["summary"]["inconclusive"] == 1
    reduce.run("-s", "bisect", "--timeout-reproduces", "--confirm-runs", "1", *words)
    assert reduce.report()["confirmation"]["reproductions"] == 1


def test_an_infrastructure_error_is_retried(reduce):
    reduce.run("--", PROGRAM, f"echo >>ran; [ $(($(wc -l <ran) % 2)) = 0 ] || exit 7; {RACE}")
    assert reduce.essential() == [48, 160]
    assert reduce.report()["summary"]["inconclusive"] == 0


def test_a_set_without_a_verdict_keeps_its_points(reduce):
    script = f"on 96 || exit 7; {RACE}"
    assert "may not be minimal" in reduce.run("--", PROGRAM, script)
    assert (reduce.essential(), reduce.report()["summary"]["inconclusive"]) == ([48, 96, 160], 1)
    assert "may not" not in reduce.run("--not-interesting-exit-codes", "1,7", "--", PROGRAM, script)


def test_lasting_errors_stop_the_campaign_until_they_are_mended(reduce):
    broken = "if ! on 80; then : >broke; fi; [ ! -e broke -o -e mended ] || exit 7; " + RACE
    (reduce.folder / "script").write_text(broken)
    words = ("--", PROGRAM, ". ./script")
    assert "trial after trial had no verdict" in reduce.run(*words, status=1)
    (reduce.folder / "mended").touch()
    assert "Resuming" in reduce.run(*words)
    assert reduce.essential() == [48, 160]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["false"], "the tracer was not loaded"),
        (["true"], "the tracer was not loaded"),
        ([PROGRAM, 'rm "$WARPLENS_DELAY_RECEIPT"; false'], "none of its kernels ran"),
        ([PROGRAM, "exit 7"], "had no verdict: infrastructure error (exit status 7"),
        (["sh", "-c", "no-such-program"], "exit status 127"),
    ],
)
def test_it_says_why_the_whole_config_did_not_reproduce(reduce, command, message):
    assert message in reduce.run("--", *command, status=1)


@pytest.mark.parametrize("is_same_config", [True, False])
def test_an_interrupt_leaves_the_best_so_far_and_a_rerun_goes_on(reduce, is_same_config):
    script = f"echo >>ran; if [ $(wc -l <ran) = 6 ]; then sleep 600; fi; {RACE}"
    (reduce.folder / "script").write_text(script)
    words = ("--confirm-runs", "0", "--", PROGRAM, ". ./script")
    process = reduce.start(*words)
    wait_until(lambda: len(reduce.lines("ran")) == 6)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=PATIENCE_S)
    assert (process.returncode, reduce.report()["problem"]) == (130, "interrupted")
    assert reduce.essential() == [48, *range(96, 208, 16)]

    if not is_same_config:
        (reduce.folder / "config.json").write_text(json.dumps(make_config() | {"delay_ns": 1}))
    reduce.run(*words)
    assert reduce.essential() == [48, 160]
    assert len(reduce.report()["trials"]) == 12
    assert len(reduce.lines("ran")) == (13 if is_same_config else 18)


def test_configs_as_they_come(reduce):
    def run(text, *words, status=0):
        (reduce.folder / "config.json").write_bytes(text.encode())
        flags = ("-s", "bisect", "--confirm-runs", "0")
        return reduce.run(*flags, *words, "--", PROGRAM, "on 48", status=status)

    peers = make_config()
    del peers["warplens"]
    run("\ufeff" + json.dumps(peers, indent=2).replace("\n", "\r\n"))
    assert "warplens" not in reduce.minimal()
    noted = json.dumps(peers | {"note": 1})
    assert "--no-validate-schema" in run(noted, status=1)
    run(noted, "--no-validate-schema")
    assert "not whole JSON" in run(noted[:-30], status=1)
    assert "no point is on" in run(json.dumps(peers).replace("true", "false"), status=1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "no command"),
        (["-t", "true", "--", "true"], "given twice"),
        (["-t", "echo 'a"], "lacks a closing '"),
        (["-t", "true", "-c", "absent.json"], "there is no file 'absent.json'"),
        (["-t", "true", "-s", "bisekt"], "bisect"),
        (["-t", "true", "-m", "./config.json"], "would be overwritten"),
        (["-t", "true", "--min-reproductions", "2"], "raise --confidence-runs"),
    ],
)
def test_bad_usage(reduce, words, message):
    assert message in reduce.run(*words, status=2)
    assert reduce.files() == {"config.json"}
