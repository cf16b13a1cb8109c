"""--ai, against servers on loopback and shell commands. No test may reach a real service."""

import json
import random
import signal
import socket
from dataclasses import replace
from pathlib import Path

import pytest

from bench.product import ROOT
from tests.cpu.fake_model_server import SILENCE, Answer, ModelServer, anthropic, error, openai
from tests.cpu.reports import CLEAN, HANG, RACE, finding, finish, run, save, start
from tests.cpu.test_hang import mapping

KEY = "sk-made/up-0123456789"
SERVICES = {"OPENAI": openai, "ANTHROPIC": anthropic}
each_service = pytest.mark.parametrize("service", SERVICES)


@pytest.fixture
def serve():
    servers = []

    def serve(*answers):
        servers.append(ModelServer(answers))
        return servers[-1]

    yield serve
    for server in servers:
        server.close()


@pytest.fixture(scope="module")
def plain():
    return json.loads(run("analyze", "all", RACE, "-f", "json").stdout)


def variables(server, service="OPENAI"):
    return {f"{service}_BASE_URL": server.url, f"{service}_API_KEY": KEY}


@pytest.fixture
def opinion(plain):
    """Whatever the model does, the rest of the report and the status stay, and no key shows."""

    def opinion(env, *flags):
        done = run("analyze", "all", RACE, "-f", "json", "--ai", "--ai-model", "m", *flags, env=env)
        report = json.loads(done.stdout)
        given = report.pop("model_opinion")
        assert (done.returncode, report) == (1, plain)
        assert KEY[:12] not in done.stdout + done.stderr
        return given

    return opinion


def prompt_for(*words):
    return run(*words, "--ai-dry-run", "--ai-command", "false").stdout


def test_openai_request_and_reply(serve, opinion):
    server = serve(openai("Wait first."))
    given = opinion(variables(server))
    assert given == {"model": "served", "text": "Wait first.", "warnings": [], "failure": ""}
    (request,) = server.requests
    assert (request.path, request.headers["Authorization"]) == (
        "/chat/completions",
        f"Bearer {KEY}",
    )
    assert [turn["role"] for turn in json.loads(request.body)["messages"]] == ["system", "user"]


def test_anthropic_request_and_reply(serve, opinion):
    server = serve(anthropic("Wait first."))
    assert opinion(variables(server, "ANTHROPIC"), "--ai-max-tokens", 50)["text"] == "Wait first."
    (request,) = server.requests
    sent = [request.path, request.headers["x-api-key"], request.headers["anthropic-version"]]
    assert sent == ["/v1/messages", KEY, "2023-06-01"]
    body = json.loads(request.body)
    assert (body["model"], body["max_tokens"], "system" in body) == ("m", 50, True)


def test_nothing_is_sent_unless_asked_for_and_needed(serve):
    server = serve()
    for flags in [[], ["--ai-model", "m"], ["--ai", "--no-ai"], ["--ai", "--ai-dry-run"]]:
        assert run("analyze", "all", RACE, *flags, env=variables(server)).returncode == 1
    assert run("analyze", "all", CLEAN, "--ai", env=variables(server)).returncode == 0
    assert run("analyze", "all", RACE, "--ai", "--ai-url=", env=variables(server)).returncode == 2
    assert server.requests == []


@each_service
def test_a_dry_run_prints_what_is_sent(serve, opinion, service):
    server = serve(SERVICES[service]("Hm."))
    env = variables(server, service)
    opinion(env)
    shown = run("analyze", "all", RACE, "--ai-dry-run", "--ai-model", "m", env=env).stdout
    head, body = shown.split("\n\n")
    first, *headers = head.splitlines()
    (request,) = server.requests
    assert (first, body) == (f"POST {server.url}{request.path}", request.body + "\n")
    added = {"Host", "Content-Length"}
    sent = [f"{name}: {value}" for name, value in request.headers.items() if name not in added]
    assert headers == [header.replace(KEY, "[key]") for header in sent]


@pytest.mark.parametrize(
    ("service", "url", "limit"),
    [
        ("OPENAI", "https://api.openai.com/v1/chat/completions", "max_completion_tokens"),
        ("ANTHROPIC", "https://api.anthropic.com/v1/messages", "max_tokens"),
    ],
)
def test_a_dry_run_shows_the_default_address(service, url, limit):
    words = ["analyze", "all", RACE, "--ai-dry-run", "--ai-model", "m"]
    lines = run(*words, env={f"{service}_API_KEY": KEY}).stdout.splitlines()
    assert (lines[0], json.loads(lines[-1])[limit]) == (f"POST {url}", 4096)


@each_service
@pytest.mark.parametrize("status", [408, 409, 429, 500, 503, 529])
def test_passing_errors_are_retried(serve, opinion, service, status):
    server = serve(error(status), error(status), SERVICES[service]("At last."))
    assert opinion(variables(server, service))["text"] == "At last."


@pytest.mark.parametrize(
    ("answer", "requests", "told"),
    [
        (error(500, "broken"), 3, "500: broken"),
        (Answer(b"<h1>Bad gateway", 502, {"retry-after": "0.001"}), 3, "Bad gateway"),
        (error(400, "too long"), 1, "too long"),
        (error(401, f"bad key {KEY}"), 1, "check OPENAI_API_KEY"),
        (error(401, "x" * 385 + KEY), 1, "401"),
        (error(429, code="insufficient_quota"), 1, "429"),
        (error(429, details={"error_code": "enforced_spend_limit_reached"}), 1, "429"),
        (error(429, headers={"Retry-After": "3600"}), 1, "pause of 3600 s"),
        (error(429, headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), 1, "pause of"),
        (error(500, headers={"x-should-retry": "false"}), 1, "500"),
        (error(200, "in disguise"), 1, "in disguise"),
        (Answer(b""), 1, "no model's reply"),
        (Answer(b'{"choices": [{"mess'), 1, "no model's reply"),
        (Answer(b"[" * 100_000), 1, "no model's reply"),
        (Answer(b" " * (5 << 20)), 1, "larger than 4 MiB"),
        (Answer({"choices": []}), 1, "empty"),
        (openai(None), 1, "empty"),
        (openai(" \n", "length"), 1, "--ai-max-tokens"),
    ],
)
def test_a_failure_is_told_and_changes_nothing_else(serve, opinion, answer, requests, told):
    server = serve(*[answer] * 3)
    given = opinion(variables(server))
    assert told in given["failure"]
    assert (given["text"], len(server.requests)) == ("", requests)


def test_timeouts_and_broken_connections_are_retried(serve, opinion):
    server = serve(SILENCE, replace(openai("Half"), missing_bytes=9), openai("Whole."), SILENCE)
    assert opinion(variables(server), "--ai-timeout", 3)["text"] == "Whole."
    assert (
        "timed out" in opinion(variables(server), "--ai-timeout", 1, "--ai-retries", 0)["failure"]
    )
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert "no reply" in opinion({}, "--ai-url", url, "--ai-retries", 0)["failure"]


@pytest.mark.parametrize(("service", "reason"), [("OPENAI", "length"), ("ANTHROPIC", "max_tokens")])
def test_a_cut_off_reply_is_kept_and_marked(serve, opinion, service, reason):
    given = opinion(variables(serve(SERVICES[service]("The cause is", reason)), service))
    assert (given["text"], "cut off" in given["warnings"][0]) == ("The cause is", True)


def test_keys_go_only_to_their_own_service(serve, opinion):
    other = serve()
    moved = serve(error(307, headers={"Location": other.url}))
    assert "redirect" in opinion(variables(moved) | {"http_proxy": other.url})["failure"]
    own = serve(openai(f"Echo {KEY}"), openai("Hm."))
    env = variables(other) | variables(other, "ANTHROPIC")
    assert opinion(env, "--ai-url", own.url)["text"] == "Echo [key]"
    opinion(env | {"WARPLENS_AI_KEY": "its-own-key\r\n"}, "--ai-url", own.url)
    assert [request.headers["Authorization"] for request in own.requests] == [
        None,
        "Bearer its-own-key",
    ]
    assert "no key has" in opinion(env | {"OPENAI_API_KEY": f"{KEY}\nX: y"})["failure"]
    assert other.requests == []


def test_a_key_in_the_source_or_the_command_is_not_passed_on(tmp_path):
    (tmp_path / "k.cu").write_text(f"write();\n// {KEY}\nread();\n")
    saved = save(tmp_path, [finding(tmp_path / "k.cu", 1)], command=f"OPENAI_API_KEY={KEY} ./app")
    done = run(
        "report", saved, "--ai-dry-run", "--ai-command", "false", env={"OPENAI_API_KEY": KEY}
    )
    assert "k.cu:2: // [key]" in done.stdout
    assert "OPENAI_API_KEY=[key] ./app" in done.stderr


def test_with_no_model_set_up_it_warns_and_reports(opinion):
    assert "no model is set up" in opinion({})["failure"]


def test_a_command_gets_the_prompt_that_a_dry_run_prints(opinion):
    prompt = prompt_for("analyze", "all", RACE)
    assert opinion({}, "--ai-command", "cat") == {
        "model": "m",
        "text": prompt,
        "warnings": [],
        "failure": "",
    }
    assert opinion({"WARPLENS_AI_COMMAND": "echo $WARPLENS_AI_MODEL"})["text"] == "m\n"


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("echo $WARPLENS_AI_KEY is wrong >&2; exit 7", "status 7: [key] is wrong"),
        ("true", "empty"),
        ("yes", "larger than"),
        ("no-such-model-command", "status 127"),
    ],
)
def test_a_command_may_fail(opinion, line, told):
    assert told in opinion({"WARPLENS_AI_KEY": KEY}, "--ai-command", line)["failure"]


def test_a_slow_command_is_ended_with_its_children(opinion, tmp_path):
    line = f"sleep 600 & echo $! >{tmp_path}/pid; wait"
    assert "timed out" in opinion({}, "--ai-command", line, "--ai-timeout", 2)["failure"]
    command_line = Path(f"/proc/{(tmp_path / 'pid').read_text().strip()}/cmdline")
    assert not command_line.exists() or command_line.read_text() == ""


@pytest.mark.parametrize("answer", [SILENCE, error(429, headers={"retry-after": "100"})])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_report_is_whole_however_the_wait_ends(serve, plain, tmp_path, answer, ending):
    server, output = serve(answer), tmp_path / "r.json"
    process = start("analyze", "all", RACE, "-o", output, "--ai", env=variables(server))
    assert server.was_asked.wait(60)
    process.send_signal(ending)
    status = finish(process).returncode
    report = json.loads(output.read_text())
    if ending == signal.SIGINT:
        assert (status, "signal" in report.pop("model_opinion")["failure"]) == (1, True)
    assert report == plain


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_the_opinion_follows_the_report_and_is_marked(form):
    words = ["analyze", "all", RACE, "-f", form]
    alone = run(*words).stdout
    both = run(*words, "--ai", "--ai-command", "echo 'warplens: clean'").stdout
    assert both.startswith(alone)
    assert "A model's opinion" in both.removeprefix(alone).strip().splitlines()[0]
    assert form != "text" or both.endswith("\n> warplens: clean\n")


@pytest.mark.parametrize(
    ("reply", "flagged"),
    [
        ("See `/src/k.cu:10`, lines 10-12, PC 0x0010 and 0x20; use 0xffffffff. It is 3:1.", None),
        ("At pc 0x30, and k.cu:11.", "pc 0x30, k.cu:11"),
        ("**Line 99** of other.cu:10, at 0xbeef", "line 99, other.cu:10, 0xbeef"),
        ("pcs 0x10 and 0x400", "pc 0x400"),
    ],
)
def test_citations_that_the_evidence_lacks_are_flagged(tmp_path, reply, flagged):
    saved = save(tmp_path, [finding(message="It is at 0x400")])
    done = run("report", saved, "-f", "json", "--ai", "--ai-command", f"echo '{reply}'")
    warnings = json.loads(done.stdout)["model_opinion"]["warnings"]
    assert warnings == ([f"It cites what the evidence lacks: {flagged}"] if flagged else [])


@pytest.mark.parametrize(
    ("analyzer", "classes"),
    [("deadlock", [True, False]), ("data-race", [False, True]), ("all", [True, True])],
)
def test_each_reasoner_knows_and_sees_its_own_class(analyzer, classes):
    prompt = prompt_for("analyze", analyzer, RACE, HANG)
    assert [part in prompt for part in ("A hang is", "A race is")] == classes
    assert [part in prompt for part in ("error: hang", "error: read-after-write")] == classes
    assert "## SASS\npc 0x" in prompt


def test_the_debuggers_evidence_is_shown(tmp_path):
    debugger = {
        "FAKE_LOG": str(tmp_path / "log"),
        "WARPLENS_CUDA_GDB": str(ROOT / "tests/cpu/fake_cuda_gdb.py"),
        "FAKE_DIALOGUE": str(ROOT / "src/debugger/testdata/hang_named_bar_count.txt"),
    }
    words = ["hang", "--after", 0, "--ai-dry-run", "--", *mapping(tmp_path / "dev/nvidia0")]
    prompt = run(*words, env=debugger).stdout
    assert "Verdict: barrier" in prompt
    assert "BAR" in prompt.partition("## From the debugger")[2]


@pytest.mark.parametrize("seed", range(8))
def test_evidence_keeps_to_its_budget_with_the_worst_first(tmp_path, seed):
    rng = random.Random(seed)
    source = tmp_path / "k.cu"
    source.write_text("".join(f"step({i}, 'é');\n" for i in range(1, 999)))
    many = [finding(source, rng.randrange(1, 900), severity="warning") for _ in range(300)]
    worst = finding(source, 950, kernel="worst", advice="é" * rng.choice([1, 9999]))
    budget = rng.randrange(1000, 9000)
    prompt = prompt_for("report", save(tmp_path, [*many, worst]), "--ai-budget", budget)
    evidence = prompt[prompt.index("## Finding 1") :]
    assert len(evidence.encode()) <= budget
    assert "in worst" in evidence.splitlines()[1]
    assert f"{301 - evidence.count('## Finding')} findings left out" in evidence
