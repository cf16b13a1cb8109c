"""Hands out cases. A lane keeps to its suite, and then helps where that saves the most time."""

import math
import re
import statistics
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from sweep.catalog import Suite
from sweep.lane import Lane
from sweep.link import POLL_S, Deadline


@dataclass
class _Work:
    suite: Suite
    lanes: int = 0
    is_listed: bool = False
    is_broken: bool = False
    pending: deque[str] = field(default_factory=deque)
    load_s: float = 0.0
    case_seconds: list[float] = field(default_factory=list)

    def label(self, case: str) -> str:
        return f"{self.suite.module.rpartition('.')[2]}/{case}"


class Schedule:
    def __init__(self, suites: Sequence[Suite], pattern: re.Pattern[str], last_start: Deadline):
        self._work = [_Work(suite) for suite in suites]
        self._pattern, self._last_start = pattern, last_start
        self._under_way: set[str] = set()
        self._lock = threading.Lock()

    def not_reached(self) -> list[str]:
        with self._lock:
            cases = [work.label(case) for work in self._work for case in work.pending]
            cases += sorted(self._under_way)
            return cases + [work.label("*") for work in self._work if not work.is_listed]

    def drive(self, lane: Lane) -> None:
        try:
            while work := self._choose(lane):
                try:
                    self._work_on(work, lane)
                finally:
                    with self._lock:
                        work.lanes -= 1
        finally:
            lane.close()

    def _choose(self, lane: Lane) -> _Work | None:
        while self._last_start.left_s() > 0:
            with self._lock:
                usable = [work for work in self._work if not work.is_broken]
                open_work = [work for work in usable if work.pending or not work.is_listed]
                if not open_work:
                    return None
                best = max(open_work, key=lambda work: self._saving_s(work, lane))
                if self._saving_s(best, lane) > 0:
                    best.lanes += 1
                    return best
            time.sleep(POLL_S)
        return None

    def _saving_s(self, work: _Work, lane: Lane) -> float:
        """How much sooner the suite would end with this lane's help."""
        if work.lanes == 0:
            return math.inf
        # A process's first case also starts the library on the GPU.
        first_s, *later_s = work.case_seconds or [0.0]
        start_s = work.load_s + first_s
        if lane.has_loaded(work.suite):
            start_s = 0.0
        elif lane.runtime == work.suite.runtime:
            alike = [w for w in self._work if w.is_listed and w.suite.runtime == lane.runtime]
            start_s -= min((other.load_s for other in alike), default=0.0)
        left_s = len(work.pending) * statistics.fmean(later_s or [1.0]) / work.lanes
        return (left_s - start_s) / (work.lanes + 1) if work.pending else 0.0

    def _work_on(self, work: _Work, lane: Lane) -> None:
        while self._last_start.left_s() > 0 and (work.pending or not work.is_listed):
            if not lane.is_ready_for(work.suite) and not self._load(work, lane):
                return
            with self._lock:
                if not work.pending:
                    return
                case = work.pending.popleft()
                self._under_way.add(work.label(case))
            started = time.monotonic()
            lane.run(work.suite, case, work.label(case))
            with self._lock:
                self._under_way.remove(work.label(case))
                work.case_seconds.append(time.monotonic() - started)

    def _load(self, work: _Work, lane: Lane) -> bool:
        started = time.monotonic()
        names = lane.load(work.suite)
        with self._lock:
            if names is None:
                work.is_broken = True
            elif not work.is_listed:
                work.is_listed, work.load_s = True, time.monotonic() - started
                work.pending += [name for name in names if self._pattern.search(work.label(name))]
        return names is not None
