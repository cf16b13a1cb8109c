"""Times `query` and `validate` beside CUTracer's on a generated trace. Needs no GPU."""

import argparse
import json
import random
import shutil
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

from bench import process, product

MB = 1_000_000
WARPS = 4096
LIMIT_S = 4 * 3600.0
RUNS = 3
# How many registers each instruction names; the mix is that of an ordinary loop.
REGISTER_COUNTS = (1, 1, 2, 3, 0, 4, 3, 2, 3, 3, 2, 4, 3, 1, 3, 0)
COMMANDS = {
    "query": ("query", "--filter", "warp=24", "--all-lines", "--format", "ndjson"),
    "validate": ("validate",),
}


@dataclass(frozen=True)
class Figures:
    command: str
    seconds: float
    peak_mib: float
    tenth_seconds: float
    tenth_peak_mib: float
    peer_seconds: float
    peer_peak_mib: float
    peer_stopped: bool  # Then its figures are lower bounds.
    same_output: bool | None  # None if the peer was stopped.


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def header() -> dict[str, object]:
    table = {str(i): {"sass": f"IADD3 R{i}, R1, R2, RZ ;"} for i in range(len(REGISTER_COUNTS))}
    return {
        "block": [128, 1, 1],
        "func_addr": "0x7f0000000000",
        "grid": [WARPS // 4, 1, 1],
        "instructions": table,
        "kernel_checksum": "1",
        "mangled_name": "generated",
        "nregs": 32,
        "shmem_dynamic": 0,
        "shmem_static": 0,
        "type": "kernel_metadata",
        "unmangled_name": "generated",
    }


def write_trace(path: Path, size: int) -> None:
    """A reg_trace whose registers hold a mix of small counters and 32-bit values."""
    rng = random.Random(1)
    rows = [
        compact([rng.getrandbits(bits) for _ in range(32)])
        for bits in rng.choices((1, 8, 16, 32), k=1024)
    ]
    with path.open("w") as file:
        written = file.write(compact(header()) + "\n")
        index = 0
        while written < size:
            warp, opcode = rng.randrange(WARPS), rng.randrange(len(REGISTER_COUNTS))
            count = REGISTER_COUNTS[opcode]
            numbers = f'"regs_indices":{compact(list(range(count)))},' if count else ""
            written += file.write(
                f'{{"active_mask":"0xffffffff","cta":[{warp // 4},0,0],"ctx":"0x55f22cf405b0",'
                f'"grid_launch_id":0,"opcode_id":{opcode},"pc":"{opcode * 16:#x}",'
                f'"regs":[{",".join(rng.choices(rows, k=count))}],{numbers}'
                f'"timestamp":{1798186884728851733 + index * 997},"trace_index":{index},'
                f'"type":"reg_trace","warp":{warp}}}\n'
            )
            index += 1


def timed(tool: Path, name: str, trace: Path, limit_s: float = LIMIT_S) -> process.Finished:
    # Brings the trace into the page cache, so that no tool pays for the disk on another's behalf.
    with trace.open("rb", buffering=0) as file:
        while file.read(MB):
            pass
    finished = process.run([tool, *COMMANDS[name], trace], limit_s=limit_s)
    if finished.status != 0 and not (finished.timed_out and limit_s < LIMIT_S):
        sys.exit(finished.describe())
    return finished


def median_run(tool: Path, name: str, trace: Path) -> process.Finished:
    runs = [timed(tool, name, trace) for _ in range(RUNS)]
    return sorted(runs, key=lambda run: run.seconds)[RUNS // 2]


def measure(name: str, args: argparse.Namespace, whole: Path, tenth: Path) -> Figures:
    small, ours = median_run(args.warplens, name, tenth), median_run(args.warplens, name, whole)
    limit_s = ours.seconds * args.stop_peer_at if args.stop_peer_at else LIMIT_S
    theirs = timed(args.cutracer, name, whole, limit_s)
    return Figures(
        command=name,
        seconds=ours.seconds,
        peak_mib=ours.peak_bytes / 2**20,
        tenth_seconds=small.seconds,
        tenth_peak_mib=small.peak_bytes / 2**20,
        peer_seconds=theirs.seconds,
        peer_peak_mib=theirs.peak_bytes / 2**20,
        peer_stopped=theirs.timed_out,
        same_output=None if theirs.timed_out else ours.output == theirs.output,
    )


def describe(figures: Figures) -> str:
    bound, ended = ("at least ", "stopped after ") if figures.peer_stopped else ("", "")
    output = {True: "equal", False: "DIFFERS", None: "not compared"}[figures.same_output]
    return (
        f"{figures.command}: {bound}{figures.peer_seconds / figures.seconds:.1f} times as fast\n"
        f"  warplens {figures.seconds:.3f} s, {figures.peak_mib:.0f} MiB;"
        f" CUTracer {ended}{figures.peer_seconds:.2f} s, {figures.peer_peak_mib:.0f} MiB;"
        f" output {output}\n"
        f"  ten times the input: {figures.seconds / figures.tenth_seconds:.1f} times as long,"
        f" {figures.peak_mib - figures.tenth_peak_mib:+.1f} MiB"
        f" (a tenth: {figures.tenth_seconds:.3f} s, {figures.tenth_peak_mib:.0f} MiB)"
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench.reading", description=__doc__)
    peer = shutil.which("cutracer") or product.ROOT / ".deps/venv/bin/cutracer"
    parser.add_argument("--megabytes", type=int, default=1000, help="the size of the trace")
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument(
        "--stop-peer-at",
        type=float,
        metavar="TIMES",
        help="stop CUTracer after this many times warplens's time, and report a lower bound",
    )
    parser.add_argument("--warplens", type=Path, default=product.WARPLENS)
    parser.add_argument("--cutracer", type=Path, default=peer, help="from `pip install cutracer`")
    parser.add_argument("--folder", type=Path, default=Path("/var/tmp"), help="for the traces")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    args = parser.parse_args()
    if args.megabytes < 1:
        parser.error("--megabytes must be at least 1")
    if args.stop_peer_at is not None and not 1 <= args.stop_peer_at <= 10_000:
        parser.error("--stop-peer-at must be from 1 to 10000")
    for path in (args.warplens, args.cutracer, args.folder):
        if not path.exists():
            parser.error(f"{path} is missing")
    return args


def main() -> int:
    args = parse_arguments()
    results = []
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        whole, tenth = Path(folder, "whole.ndjson"), Path(folder, "tenth.ndjson")
        write_trace(whole, args.megabytes * MB)
        write_trace(tenth, args.megabytes * MB // 10)
        print(f"{args.megabytes} MB of reg_trace. No peak reads lower than this script's own size.")
        for name in args.commands:
            results.append(measure(name, args, whole, tenth))
            print(describe(results[-1]), flush=True)
    if args.json:
        args.json.write_text(json.dumps([asdict(figures) for figures in results], indent=2) + "\n")
    return 1 if any(figures.same_output is False for figures in results) else 0


if __name__ == "__main__":
    sys.exit(main())
