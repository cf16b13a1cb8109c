import json
import os
import subprocess
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

from warplens import _product
from warplens._errors import IncompleteTraceError


def read(
    path: str | os.PathLike[str],
    *,
    where: str | None = None,
    source: bool = False,
    allow_incomplete: bool = False,
) -> Generator[dict[str, Any], None, None]:
    """Yields a trace's records one by one, as `warplens query` gives them.

    `where` is a filter such as "warp=3;pc=0x10", and `source` adds each record's source line.
    After the last record of a trace that is not complete, IncompleteTraceError is raised.
    """
    trace = Path(path).absolute()  # So that no name passes for a flag.
    command: list[str | Path] = [_product.program(), "query", trace, "-a", "--format=ndjson"]
    if where:
        command.append(f"--filter={where}")
    if source:
        command.append("--source")
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as messages,
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=messages
        ) as reader,
    ):
        assert reader.stdout is not None
        try:
            for line in reader.stdout:
                if not line.endswith(b"\n"):
                    break  # The reader died, as its status will say.
                record = json.loads(line)
                if record.get("type") != "kernel_metadata":
                    yield record
            reader.wait()
        finally:
            reader.kill()
        messages.seek(0)
        stderr = messages.read()
    # The status reads as 0 in a process that ignores SIGCHLD.
    if reader.returncode != 0 or "Error: " in stderr:
        raise _product.failure(reader.returncode, stderr)
    if not allow_incomplete and (reason := _why_incomplete(trace, stderr)):
        raise IncompleteTraceError(f"{reason}; allow_incomplete=True accepts that")


def _why_incomplete(trace: Path, warnings: str) -> str:
    # A pipe cannot be read again, and `info` does not take a file of launch events.
    summary = _product.run("info", "--json", "--top=0", trace) if trace.is_file() else None
    if summary is None or summary.returncode != 0:
        return next((line for line in warnings.splitlines() if "every whole" in line), "")
    (info,) = json.loads(summary.stdout)
    if info["state"] in ("complete", "unknown"):
        return ""
    return f"{trace} is {info['state']}: {info['reason']}"
