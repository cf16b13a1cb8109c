"""What processes of one workload and setting printed, and the figures that follow from it."""

import re
import statistics
from dataclasses import dataclass, field

from bench.figures import Figure, at_least, median_of
from bench.measurement import step_times_ms
from bench.process import Finished

# Flags that cast doubt on a figure.
UNCHECKED = "UNCHECKED"
NOT_WARM = "the cache was not warm"
# Flags that only describe it.
STOPPED = "stopped at its limit"
NO_STEADY_STEP = "no steady step, so the first is given"
FINDINGS = "findings"
TOGETHER = "shared a process"


@dataclass
class Run:
    finished: Finished
    began_s: float  # By the monotonic clock, which the workloads print too.
    limit_s: float
    flags: list[str] = field(default_factory=list)
    whole: bool = True  # Whether the process's own time and memory count.

    def moments_s(self, word: str) -> list[float]:
        """The times of the BEGIN or END lines, from the start of the process."""
        found = re.findall(rf"{word} monotonic_s=([\d.]+)", self.finished.output)
        return [float(moment) - self.began_s for moment in found]


@dataclass
class Runs:
    steps: int
    unsteady_steps: int
    runs: list[Run] = field(default_factory=list)

    @property
    def stopped(self) -> bool:
        return any(run.finished.timed_out for run in self.runs)

    @property
    def flags(self) -> list[str]:
        flags = [flag for run in self.runs for flag in run.flags]
        flags += [STOPPED] if self.stopped else []
        flags += [NO_STEADY_STEP] if self.steps <= self.unsteady_steps else []
        return list(dict.fromkeys(flags))

    @property
    def in_doubt(self) -> bool:
        return any(flag.startswith((UNCHECKED, NOT_WARM)) for flag in self.flags)

    @property
    def steady_ms(self) -> Figure | None:
        first = self.unsteady_steps if self.steps > self.unsteady_steps else 0
        samples = [ms for run in self.runs for ms in step_times_ms(run.finished.output)[first:]]
        if not self.stopped:
            return median_of(samples)
        if samples:
            return at_least(min(samples))
        # Only a steady step that was under way gives a bound: a first one may be slow to load.
        run = self.runs[-1]
        under_way = run.moments_s("BEGIN")[first:]
        if under_way and under_way[0] < run.limit_s:
            return at_least((run.limit_s - under_way[0]) * 1e3)
        return None

    @property
    def first_ms(self) -> float | None:
        firsts = [ms for run in self._whole for ms in step_times_ms(run.finished.output)[:1]]
        return statistics.median(firsts) if firsts and not self.stopped else None

    @property
    def process_s(self) -> Figure | None:
        seconds = [min(run.finished.seconds, run.limit_s) for run in self._whole]
        return at_least(min(seconds)) if seconds and self.stopped else median_of(seconds)

    @property
    def peak_mib(self) -> Figure | None:
        """Of the largest process. That of a killed command's children is lost."""
        peaks = [run.finished.peak_bytes for run in self._whole if not run.finished.timed_out]
        return Figure(max(peaks) / (1 << 20)) if peaks else None

    @property
    def first_result_s(self) -> Figure | None:
        ends = [moment for run in self._whole for moment in run.moments_s("END")[:1]]
        return None if self.stopped else median_of(ends)

    @property
    def _whole(self) -> list[Run]:
        return [run for run in self.runs if run.whole]
