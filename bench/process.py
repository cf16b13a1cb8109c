"""Child processes that cannot outlive their time limit."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | int | Path]

DEFAULT_LIMIT_S = 60.0


@dataclass(frozen=True)
class Finished:
    command: list[str]
    status: int
    output: str  # Standard output and error together.
    seconds: float
    peak_bytes: int
    timed_out: bool

    def describe(self, lines: int = 25) -> str:
        ending = "timed out" if self.timed_out else f"exit status {self.status}"
        tail = [line[:240] for line in self.output.splitlines()[-lines:]]
        return "\n".join(
            [f"$ {' '.join(self.command)}", *tail, f"[{ending}, {self.seconds:.1f} s]"]
        )


def _descendants(root: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            parent = int(stat.read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(stat.parent.name))
    found = list(children.pop(root, []))
    for pid in found:
        found.extend(children.pop(pid, []))
    return found


class Running:
    """A command in a process group of its own. Call finish() exactly once."""

    def __init__(
        self,
        command: Command,
        env: Mapping[str, str] | None = None,
        limit_s: float = DEFAULT_LIMIT_S,
    ) -> None:
        self._command = [str(word) for word in command]
        self._output = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._started = time.monotonic()
        self._timed_out = False
        self._process = subprocess.Popen(
            self._command,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._timer = threading.Timer(limit_s, self._time_out)
        self._timer.daemon = True
        self._timer.start()

    def _time_out(self) -> None:
        self._timed_out = True
        # One that a launcher put in another group would keep the GPU busy under the next run.
        descendants = _descendants(self._process.pid)
        self.kill()
        for pid in descendants:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def finish(self) -> Finished:
        try:
            # Left unreaped, the child keeps its group's id from being given to a stranger.
            os.waitid(os.P_PID, self._process.pid, os.WEXITED | os.WNOWAIT)
        finally:
            self._timer.cancel()
            self._timer.join()
            self.kill()
        _, status, usage = os.wait4(self._process.pid, 0)
        self._process.returncode = os.waitstatus_to_exitcode(status)
        with self._output as output:
            output.seek(0)
            return Finished(
                command=self._command,
                status=self._process.returncode,
                output=output.read().decode(errors="replace"),
                seconds=time.monotonic() - self._started,
                peak_bytes=usage.ru_maxrss * 1024,
                timed_out=self._timed_out,
            )


def run(
    command: Command, env: Mapping[str, str] | None = None, limit_s: float = DEFAULT_LIMIT_S
) -> Finished:
    return Running(command, env, limit_s).finish()
