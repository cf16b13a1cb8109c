"""Where the product and its GPU programs are, and how to call it. The GPU suite uses this too."""

import ctypes
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench.process import DEFAULT_LIMIT_S, Command

# A checkout, or share/warplens of a dist.
ROOT = Path(__file__).resolve().parents[1]
_DEFAULT_DIST = ROOT.parents[1] if (ROOT / "programs").is_dir() else ROOT / "dist/warplens"
DIST = Path(os.environ.get("WARPLENS_DIST") or _DEFAULT_DIST).absolute()
WARPLENS = DIST / "bin/warplens"
PROGRAMS = DIST / "share/warplens/programs"
WORKLOADS = ROOT / "workloads"

# The one that has PyTorch, which need not be the one that runs this.
PYTHON = "python3"

MODES = ("opcode_only", "reg_trace", "mem_addr_trace", "mem_value_trace")
SUFFIXES = {"ndjson": ".ndjson", "zstd": ".ndjson.zst", "wlt": ".wlt"}


def open_gpu() -> str | None:
    """The first GPU's name. The driver stays loaded, which lets later processes start sooner."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    name = ctypes.create_string_buffer(256)
    if driver.cuInit(0) != 0 or driver.cuDeviceGetName(name, len(name), 0) != 0:
        return None
    return name.value.decode()


def trace_command(
    command: Command, modes: str, trace_format: str, folder: Path, filters: str = ""
) -> Command:
    options: Command = ["-i", modes, "--trace-format", trace_format, "-o", folder]
    return [WARPLENS, "trace", *options, *(["-k", filters] if filters else []), "--", *command]


def idle_trace_command(command: Command, folder: Path) -> Command:
    """Loads the tracer with a filter that selects no kernel."""
    return trace_command(command, "reg_trace", "ndjson", folder, filters="no_such_kernel")


def check_command(command: Command, memory: str) -> Command:
    return [WARPLENS, "check", "--memory", memory, "--", *command]


def trace_files(folder: Path) -> list[Path]:
    suffixes = tuple(SUFFIXES.values())
    named = (path for path in folder.rglob("kernel_*") if path.name.endswith(suffixes))
    return sorted(path for path in named if "_warp_status_summary." not in path.name)


@dataclass(frozen=True)
class Summary:
    """What `warplens info` says of a trace."""

    kernel: str
    launch_id: int
    state: str  # complete, incomplete or native
    reason: str
    records: int
    records_by_type: dict[str, int]
    notes: list[str]


def summarise(trace: Path) -> Summary:
    result = subprocess.run(
        [str(WARPLENS), "info", "--json", str(trace)],
        capture_output=True,
        text=True,
        timeout=DEFAULT_LIMIT_S,
        check=False,
    )
    if result.returncode != 0:
        raise ValueError(f"warplens info cannot read {trace.name}: {result.stderr.strip()}")
    (info,) = json.loads(result.stdout)
    return Summary(
        kernel=info["mangled_name"],
        launch_id=info["grid_launch_id"],
        state=info["state"],
        reason=info["reason"],
        records=info["records"],
        records_by_type=info["records_by_type"],
        notes=info["notes"],
    )
