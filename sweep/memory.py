"""Keeps the sweep within the machine's memory. Past that, every process stalls and times out."""

import os
from pathlib import Path

_MEMINFO = Path("/proc/meminfo")
# What the three processes of the largest lane grow to in a whole sweep in twelve lanes.
_LANE_BYTES = 10 << 30
_RESERVE = 0.08


def _sizes() -> dict[str, int]:
    lines = (line.split() for line in _MEMINFO.read_text().splitlines())
    return {words[0].rstrip(":"): int(words[1]) << 10 for words in lines}


def default_lanes() -> int:
    return max(1, min(len(os.sched_getaffinity(0)), _sizes()["MemTotal"] // _LANE_BYTES))


def is_short() -> bool:
    sizes = _sizes()
    return sizes["MemAvailable"] < _RESERVE * sizes["MemTotal"]
