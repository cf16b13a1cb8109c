"""`-a timeline` shows where a pipeline waits."""

import json
import os
import shutil
from collections import defaultdict
from pathlib import Path

from bench import process, product
from tests.gpu.tracer import program, succeeded

STALL_US = 300


def timeline(tmp_path, cache, command, *options):
    """The export's events, by CTA, thread name and category."""
    folder, exported = tmp_path / "traces", tmp_path / "timeline.json"
    trace = [product.WARPLENS, "trace", "-a", "timeline", "--trace-format", "wlt", "-o", folder]
    env = {"WARPLENS_CACHE_DIR": cache, "CASE_TIMEOUT_S": "30"}
    succeeded(
        process.run(
            [*trace, "--cpu-callstack", "0", "--no-dump-cubin", *options, "--", *command], env
        )
    )
    succeeded(process.run([product.WARPLENS, "export", "-o", exported, folder]))
    if kept := os.environ.get("WARPLENS_KEEP_TRACES"):
        shutil.copytree(folder, Path(kept) / "timeline", dirs_exist_ok=True)
    events = json.loads(exported.read_text())["traceEvents"]
    names = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    tracks = defaultdict(list)
    for event in (event for event in events if event["ph"] != "M"):
        tracks[names[event["tid"]], event["cat"]].append(event)
    return tracks


def test_a_late_producer_shows_as_its_consumers_waits(tmp_path, cache):
    late = ["-i", "random_delay", "--delay-mode", "fixed", "--delay-ns", STALL_US * 1000]
    late += ["--delay-patterns", "UTMALDG", "--delay-enable-prob", "1", "--ctas", "0"]
    tracks = timeline(tmp_path, cache, program("clean_specialized_gemm", "buggy"), *late)
    copies = [
        e
        for (_, cat), events in tracks.items()
        if cat == "issue"
        for e in events
        if "UTMALDG" in e["name"]
    ]
    consumers = [name.removesuffix(" wgmma") for name, cat in tracks if cat == "wgmma"]
    assert copies
    assert len(consumers) >= 4
    for warp in consumers:
        (life,) = tracks[warp, "warp"]
        assert life["name"] == "running"
        waited = sum(wait["dur"] for wait in tracks[warp, "wait"] if "mbarrier" in wait["name"])
        assert 0.8 * STALL_US * len(copies) < waited < life["dur"]


def test_a_barrier_is_waited_for_until_the_last_warp_comes(tmp_path, cache):
    late = ["-i", "random_delay", "--delay-warp-mask", "1", "--delay-ns", STALL_US * 1000]
    late += ["--delay-patterns", "STS", "--delay-enable-prob", "1", "--ctas", "0"]
    tracks = timeline(tmp_path, cache, program("races", "raw_lookup_table_fixed"), *late)
    waits = [tracks[f"warp {warp:02}", "wait"][0]["dur"] for warp in range(4)]
    assert waits[0] < min(waits[1:])
    assert all(wait > 0.9 * STALL_US for wait in waits[1:])
