"""The completion scripts, in the real shells. Bash and zsh get a tab on a terminal."""

import os
import pty
import re
import select
import shutil
import subprocess
import time
from pathlib import Path

import pytest

PATIENCE_S = 60
BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")

# What is typed after `warplens`, and what the last word has become after a tab.
CASES = {
    "che": "check",
    "--vers": "--version",
    "slurm-t": "slurm-t",
    "analyze data": "data-race",
    "analyze data-race --sanit": "--sanitizer-log",
    "analyze tma -f j": "json",
    "analyze tma first.w": "first.wlt",
    "check --format j": "json",
    "check --format=j": "--format=json",
    "check --no-h": "--no-hang-check",
    "check -k ns::gemm --memory s": "shared",
    "check -k fir": "fir",
    "check --suppress fir": "first.wlt",
    "hang --record": "--records",
    "trace -i reg_trace,tma": "reg_trace,tma_trace",
    "trace -o f": "folder/",
    "trace -o check --zstd": "--zstd-level",
    "query first.wlt --format c": "csv",
    "completion z": "zsh",
    "check -- my-gpu-pro": "my-gpu-program",
    "stress --failure zero -- my-gpu-program fir": "first.wlt",
    "check -- my-gpu-program --sanit": "--sanit",
}


@pytest.fixture(scope="module")
def build():
    return Path(os.environ["WARPLENS_BUILD_DIR"])


@pytest.fixture
def home(build, tmp_path):
    """The folder to type in, and the environment."""
    (tmp_path / "first.wlt").touch()
    (tmp_path / "folder").mkdir()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/my-gpu-program").touch(mode=0o755)
    path = f"{build}/bin:{tmp_path}/bin:/usr/bin:/bin"
    return tmp_path, {"HOME": str(tmp_path), "PATH": path, "TERM": "dumb"}


def program(shell):
    return shutil.which(shell) or pytest.skip(f"{shell} is not installed")


def read_until(terminal, pattern):
    seen, deadline = "", time.monotonic() + PATIENCE_S
    while not (found := re.search(pattern, seen)):
        assert select.select([terminal], [], [], max(deadline - time.monotonic(), 0))[0], seen
        seen += os.read(terminal, 4096).decode(errors="replace")
    return found


def press_tab(command, setup, home):
    folder, env = home
    terminal, other_end = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), other_end)
    shell = subprocess.Popen(["setsid", "-c", *command], cwd=folder, env=env, **streams)
    os.close(other_end)
    completed = {}
    try:
        show = 'show() { local w; for w; do last=$w; done; echo "got""<$last>"; }'
        os.write(terminal, f"{setup}; {show}; PS1=ready$((1 + 1))\n".encode())
        read_until(terminal, "ready2")
        for typed in CASES:
            # Control-A leads to the start of the line.
            os.write(terminal, f"warplens {typed}\t\x01show \n".encode())
            completed[typed] = read_until(terminal, r"(?s)got<(.*?)>.*ready2")[1]
    finally:
        shell.kill()
        shell.wait()
        os.close(terminal)
    return completed


@pytest.mark.parametrize("with_package", [False, True], ids=["alone", "with_bash_completion"])
def test_bash(home, with_package):
    setup = "source <(warplens completion bash)"
    if with_package:
        if not BASH_COMPLETION.exists():
            pytest.skip("bash-completion is not installed")
        setup = f"source {BASH_COMPLETION}; {setup}"
    assert press_tab([program("bash"), "--norc", "-i"], setup, home) == CASES


@pytest.mark.parametrize(
    "load",
    [
        "compinit -u -D; source <(warplens completion zsh)",
        "warplens completion zsh >bin/_warplens; fpath+=~/bin; compinit -u -D",
    ],
    ids=["sourced", "on_fpath"],
)
def test_zsh(home, load):
    setup = f"bindkey -e; unsetopt auto_remove_slash; autoload compinit; {load}"
    assert press_tab([program("zsh"), "-f", "-i"], setup, home) == CASES


def test_fish(home):
    folder, env = home
    script = "warplens completion fish | source; for l in $argv; complete -C $l; echo END; end"
    command = [program("fish"), "-c", script, *(f"warplens {typed}" for typed in CASES)]
    result = subprocess.run(
        command, cwd=folder, env=env, capture_output=True, text=True, timeout=PATIENCE_S, check=True
    )
    assert result.stderr == ""
    completed = {}
    for typed, offers in zip(CASES, result.stdout.split("END\n")[:-1], strict=True):
        last = typed.split()[-1]
        words = [line.split("\t")[0] for line in offers.splitlines()]
        completed[typed] = " ".join(word for word in words if word.startswith(last)) or last
    assert completed == CASES


def test_a_script_that_cannot_be_written_is_a_failure(build):
    command = [build / "bin/warplens", "completion", "bash"]
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, check=False)
    assert (result.returncode, b"No space left" in result.stderr) == (1, True)


def test_the_scripts_are_installed_where_shells_look(build, tmp_path):
    install = ["cmake", "--install", build / "src/cli", "--component", "product"]
    subprocess.run([*install, "--prefix", tmp_path], check=True, capture_output=True)
    for shell, place in {
        "bash": "bash-completion/completions/warplens",
        "zsh": "zsh/site-functions/_warplens",
        "fish": "fish/vendor_completions.d/warplens.fish",
    }.items():
        printed = subprocess.check_output([build / "bin/warplens", "completion", shell])
        assert (tmp_path / "share" / place).read_bytes() == printed
