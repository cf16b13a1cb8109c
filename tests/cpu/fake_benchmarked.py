"""Plays warplens, compute-sanitizer, Python and the workloads for the benchmark, by its own name.

It prints made-up times and never waits for them. FAKE_SCENE names a JSON file that says what goes
wrong, and each workload's start is logged beside it.
"""

import json
import os
import shlex
import sys
import time
from pathlib import Path

SCENE_FILE = Path(os.environ["FAKE_SCENE"])
SCENE = json.loads(SCENE_FILE.read_text())
STEADY_MS = {"native": 1, "fast": 2, "shared": 10, "all": 40, "racecheck": 400, "trace": 100}
SUFFIXES = {"ndjson": ".ndjson", "zstd": ".ndjson.zst", "wlt": ".wlt"}


def value_of(flag, words):
    return words[words.index(flag) + 1]


def happens(event, name, tool):
    return f"{name}:{tool}" in SCENE.get(event, [])


def write_traces(folder, trace_format, launches, records):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for launch in range(launches):
        trace = Path(folder, f"kernel_1_iter{launch}_k{SUFFIXES[trace_format]}")
        trace.write_text(str(records).ljust(1000))


def fill_cache(name, tool):
    """With shared memory alone, fewer kernels are disassembled."""
    cache = Path(os.environ["WARPLENS_CACHE_DIR"])
    entries = [cache / f"{name}-{n}" for n in range(1 if tool == "shared" else 2)]
    was_warm = all(entry.exists() for entry in entries)
    cache.mkdir(exist_ok=True)
    for entry in entries:
        entry.touch()
    if happens("never_warm", name, tool):
        (cache / str(os.getpid())).touch()
    return was_warm


def play_workload(words, tool):
    """Returns the size and the steps."""
    name = Path(words[0]).stem
    if name == "python":
        return play_workload(words[1:], tool)
    if name == "together":
        for workload in words[1:]:
            print("WORKLOAD", workload)
            play_workload(shlex.split(workload), tool)
        return None
    numbers = [int(word) for word in words[1:] if word.isdigit()]
    size, steps = numbers[0], numbers[2 if name == "vecadd" else 1]
    was_warm = None if tool in ("native", "racecheck") else fill_cache(name, tool)
    with SCENE_FILE.with_suffix(".log").open("a") as log:
        print(json.dumps([name, tool, steps, was_warm]), file=log)

    steady = SCENE.get("ms", {}).get(f"{name}:{tool}", STEADY_MS[tool])
    steady *= size / SCENE.get("unit_size", size)
    for step in range(steps):
        print(f"BEGIN monotonic_s={time.monotonic():.4f}", flush=True)
        if step == 1 and happens("hangs", name, tool):
            time.sleep(600)
        unsteady = step < (2 if tool == "fast" else 1)
        print(f"TIME ms={steady + 5000 * unsteady:.4f}")
        print(f"END monotonic_s={time.monotonic() + SCENE.get('late_s', {}).get(tool, 0):.4f}")
    print(f"RESULT {name} check={'FAIL' if happens('wrong', name, tool) else 'PASS'}")
    if "CUDA_INJECTION64_PATH" in os.environ:
        folder, trace_format = (os.environ[f"CUTRACER_{x}"] for x in ("OUTPUT_DIR", "TRACE_FORMAT"))
        write_traces(folder, trace_format, steps, SCENE["peer_records"])
    return size, steps


def play_warplens(words):
    if words[0] == "info":
        keys = ["mangled_name", "grid_launch_id", "reason", "records_by_type", "notes"]
        told = {"state": "complete", "records": int(Path(words[-1]).read_text())}
        print(json.dumps([dict.fromkeys(keys) | told]))
        return 0
    program, output = words[words.index("--") + 1 :], value_of("-o", words)
    if words[0] == "trace":
        _, steps = play_workload(program, "trace")
        write_traces(output, value_of("--trace-format", words), steps, SCENE.get("records", 1))
        return 0
    tool = "fast" if "--fast" in words else value_of("--memory", words)
    play_workload(program, tool)
    unchecked = tool in SCENE.get("unchecked", [])
    reasons = [{"kernel": "k", "reason": "an unknown opcode", "count": 1}] * unchecked
    Path(output).write_text(json.dumps({"unchecked": reasons}))
    return 1 if SCENE.get("findings") else 3 * unchecked


def main():
    role = Path(sys.argv[0]).name
    if role == "warplens":
        return play_warplens(sys.argv[1:])
    if role == "compute-sanitizer":
        play_workload(sys.argv[3:], "racecheck")
        print("========= RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)")
    else:
        play_workload(sys.argv, "native")
    return 0


sys.exit(main())
