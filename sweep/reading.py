"""Asks warplens what a worker's traces and results hold."""

import json
import re
import subprocess
from pathlib import Path
from typing import Any

from bench import product
from bench.process import Command

Json = dict[str, Any]

_LIMIT_S = 30
_EVERY_INSTRUCTION = 1_000_000
# Compare-and-swap is how floats are added where no instruction does it.
_FLOAT_ATOMIC = re.compile(
    r"\b(?:(?:ATOM|RED)[GS]?\.\S*(?:ADD\.\S*F(?:16|32|64)|CAS)|UTMAREDG|UBLKRED)\S*"
)


class UnreadableError(Exception):
    pass


def _ask(words: Command, statuses: tuple[int, ...]) -> Any:
    command = [str(word) for word in (product.WARPLENS, *words)]
    try:
        done = subprocess.run(command, capture_output=True, timeout=_LIMIT_S, check=False)
        if done.returncode in statuses:
            return json.loads(done.stdout.decode(errors="replace"))
        cause = f"exit status {done.returncode}: {done.stderr.decode(errors='replace')[-400:]}"
    except (subprocess.TimeoutExpired, ValueError) as error:
        cause = str(error)[-400:]
    raise UnreadableError(f"warplens {words[0]} failed: {cause.strip()}")


def launches(folder: Path, top: int = 0, skip_unreadable: bool = False) -> list[Json]:
    """`warplens info` of each trace. It reads every record, and so finds any damage."""
    if not product.trace_files(folder):
        return []
    statuses = (0, 1) if skip_unreadable else (0,)
    summaries: list[Json] = _ask(["info", "--json", "--top", top, folder], statuses)
    return summaries


def float_atomic(folder: Path) -> str | None:
    """The opcode of one that the traces executed, which makes a sum depend on timing."""
    for launch in launches(folder, _EVERY_INSTRUCTION):
        for instruction in launch["hottest_instructions"]:
            if match := _FLOAT_ATOMIC.search(instruction["sass"]):
                return match[0]
    return None


def results_so_far(folder: Path) -> Json:
    """The report of a `warplens check` whose command is still running."""
    report: Json = _ask(["results", "--allow-no-kernel", "-f", "json", folder], (0, 1, 3))
    report["unchecked"] = [
        entry for entry in report["unchecked"] if "outlived the command" not in entry["reason"]
    ]
    return report


def final_report(path: Path) -> Json:
    try:
        report: Json = json.loads(path.read_text(errors="replace"))
    except (OSError, ValueError) as error:
        raise UnreadableError(f"warplens check left no report: {error}") from error
    # A worker may get no case. Each case is tested for having been checked.
    report["unchecked"] = [
        entry for entry in report["unchecked"] if "launched no kernel" not in entry["reason"]
    ]
    return report
