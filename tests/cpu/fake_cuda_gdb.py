#!/usr/bin/env python3
"""Stands in for cuda-gdb: answers from the dialogue in FAKE_DIALOGUE, and logs to FAKE_LOG.

Each line "(next debugger)" begins the dialogue of one more start. The last serves all later ones.
"""

import os
import re
import signal
import sys
import time
from pathlib import Path


def swallow_sigstop(pid):
    while Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "T":
        time.sleep(0.01)
    os.kill(pid, signal.SIGCONT)


def main():
    log_path = Path(os.environ["FAKE_LOG"])
    starts = log_path.read_text().count("(start)\n") if log_path.exists() else 0
    with log_path.open("a") as log:
        log.write("(start)\n")
    texts = Path(os.environ["FAKE_DIALOGUE"]).read_text().split("\n(next debugger)\n")
    text = texts[min(starts, len(texts) - 1)]
    left = [part.partition("\n")[::2] for part in re.split(r"(?m)^> ", text)[1:]]
    for line in map(str.strip, sys.stdin):
        with log_path.open("a") as log:
            log.write(line + "\n")
        if line == "quit":
            return
        if line.startswith("echo "):
            print(line[5:].replace("\\n", "\n"), end="", flush=True)
            continue
        if line.startswith("attach "):
            target = int(line.split()[1])
        question = "(let it run)" if line == "continue" else re.sub(r"^attach.*", "attach 1", line)
        asked = [recorded for recorded, _ in left]
        if question not in asked:
            continue
        answer = left[asked.index(question)][1]
        del left[: asked.index(question) + 1]
        if answer == "(crash)":
            if line.startswith("attach "):
                os.kill(target, signal.SIGSTOP)
            return
        if answer.strip() == "(stall)":
            time.sleep(1.5)
        if answer.startswith("(late)"):
            if line == "continue":
                swallow_sigstop(target)
            time.sleep(5)
        print(answer, flush=True)


if __name__ == "__main__":
    main()
