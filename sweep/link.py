"""The driver's end of one worker process."""

import json
import math
import os
import select
import sys
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.process import Command, Finished, Running
from sweep.settings import Files

POLL_S = 0.1
_TAIL_LINES = 14
_TAIL_WIDTH = 200


@dataclass
class Deadline:
    """Can be brought forward while others wait for it."""

    at: float = math.inf

    def left_s(self) -> float:
        return self.at - time.monotonic()


class LostError(Exception):
    """The worker is gone. `kind` is crash, timeout or cut off."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(detail)
        self.kind = kind


def last_words(finished: Finished, log: Path) -> str:
    """A dump of Python's stack has its news at the top, and any other output at the bottom."""
    output = log.read_text(errors="replace")
    lines = [line[:_TAIL_WIDTH] for line in output.splitlines() if line.strip()]
    dumps = [n for n, line in enumerate(lines) if line.startswith(("Fatal Python", "Timeout ("))]
    start = max(dumps[-1] - 4 if dumps else len(lines) - _TAIL_LINES, 0)
    return "\n".join([f"exit status {finished.status}", *lines[start : start + _TAIL_LINES]])


class Link:
    def __init__(
        self, launcher: Command, files: Files, env: Mapping[str, str], deadline: Deadline
    ) -> None:
        self._log = files.log
        self._log.touch()
        pipes = files.folder / "requests", files.folder / "replies"
        for pipe in pipes:
            os.mkfifo(pipe)
        # Opening both ends never blocks, even if the worker does not start.
        self._requests, self._replies = (os.open(pipe, os.O_RDWR) for pipe in pipes)
        self._deadline = deadline
        self._answer_by = math.inf
        self._finished: list[Finished] = []
        # The output goes to a file, which can be kept while the worker lives on.
        command: Command = ["sh", "-c", 'exec "$@" >>"$0" 2>&1', self._log, *launcher]
        command = [*command, sys.executable, "-m", "sweep.worker", *pipes]
        self._process = Running(command, env, limit_s=min(deadline.left_s(), 86_400) + 10)
        self._waiter = threading.Thread(
            target=lambda: self._finished.append(self._process.finish()), daemon=True
        )
        self._waiter.start()

    def send(self, request: Mapping[str, object], limit_s: float) -> None:
        self._answer_by = time.monotonic() + limit_s
        os.write(self._requests, json.dumps({**request, "limit_s": limit_s}).encode() + b"\n")

    def receive(self) -> dict[str, Any]:
        line = b""
        while not line.endswith(b"\n"):
            if select.select([self._replies], [], [], POLL_S)[0]:
                line += os.read(self._replies, 1 << 16)
            elif not self._waiter.is_alive():
                raise LostError("crash", last_words(self._finished[0], self._log))
            elif time.monotonic() > self._answer_by:
                raise LostError("timeout", last_words(self.kill(), self._log))
            elif self._deadline.left_s() < 0:
                self.kill()
                raise LostError("cut off", "the sweep's time ran out")
        reply: dict[str, Any] = json.loads(line)
        return reply

    def ask_to_exit(self, limit_s: float) -> None:
        self._answer_by = time.monotonic() + limit_s
        os.write(self._requests, b"{}\n")

    def wait_for_exit(self) -> Finished:
        while self._waiter.is_alive():
            self._waiter.join(POLL_S)
            if time.monotonic() > self._answer_by:
                raise LostError("timeout", last_words(self.kill(), self._log))
            if self._deadline.left_s() < 0:
                self.kill()
                raise LostError("cut off", "the sweep's time ran out")
        return self._finished[0]

    def kill(self) -> Finished:
        if self._waiter.is_alive():
            self._process.kill()
        self._waiter.join()
        return self._finished[0]

    def close(self) -> None:
        self.kill()
        os.close(self._requests)
        os.close(self._replies)
