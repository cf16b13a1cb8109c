"""Runs workloads under settings, and sees that caches are as cold or warm as their names say."""

import contextlib
import dataclasses
import json
import re
import shlex
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import product, runs
from bench.measurement import MeasurementError, checked, step_times_ms
from bench.process import Command, Finished, run
from bench.rules import Rule, number_for
from bench.runs import Run, Runs
from bench.subjects import Setting, Workload

REPEATS = 3
STEPS = 6
SLOW_RACECHECK_STEPS = 2
LIMIT_S = 120


@dataclass(frozen=True)
class Plan:
    repeats: Sequence[Rule] = ()
    steps: Sequence[Rule] = ()
    limits: Sequence[Rule] = ()
    primed: bool = False

    def repeats_of(self, workload: str, setting: str) -> int:
        return number_for(self.repeats, REPEATS, workload, setting)

    def steps_of(self, workload: Workload, setting: Setting) -> int:
        slow = setting.name == "racecheck" and workload.slow_under_racecheck
        default = SLOW_RACECHECK_STEPS if slow else STEPS
        return number_for(self.steps, default, workload.name, setting.name)

    def limit_of(self, workload: str, setting: str) -> int:
        return number_for(self.limits, LIMIT_S, workload, setting)


def together_command(scripts: Sequence[Sequence[str]]) -> Command:
    return [product.PYTHON, product.WORKLOADS / "together.py", *map(shlex.join, scripts)]


def flags_of_check(finished: Finished, report_path: Path) -> list[str]:
    """The status is not enough, since findings hide that something was unchecked."""
    if finished.status not in (0, 1, 3) or not report_path.exists():
        raise MeasurementError(finished.describe(lines=10))
    reasons = [entry["reason"] for entry in json.loads(report_path.read_text())["unchecked"]]
    if finished.status == 3 and not reasons:
        reasons = ["no launch was checked"]
    flags = [f"{runs.UNCHECKED}: {reason}" for reason in reasons]
    return flags + ([runs.FINDINGS] if finished.status == 1 else [])


def flags_of_racecheck(finished: Finished) -> list[str]:
    summary = re.search(r"RACECHECK SUMMARY: (\d+) hazard", checked(finished).output)
    if summary is None:
        raise MeasurementError(f"racecheck gave no summary\n{finished.describe(lines=10)}")
    complaint = r"^=+ (.*(?:Internal Sanitizer Error|not supported|[Uu]nsupported).*)"
    flags = [f"{runs.UNCHECKED}: {line}" for line in re.findall(complaint, finished.output, re.M)]
    return flags + ([runs.FINDINGS] if int(summary[1]) else [])


def require_right_result(finished: Finished, steps: int) -> None:
    passed = re.search(r"RESULT .* check=PASS", finished.output)
    if not passed or len(step_times_ms(finished.output)) != steps:
        raise MeasurementError(finished.describe(lines=10))


class Runner:
    """Remembers its runs, so that two parts that need the same one share it."""

    def __init__(self, plan: Plan, folder: Path) -> None:
        self.plan = plan
        self._warm_cache = folder / "cache"
        self._scratch = folder / "run"
        self._primed: set[Workload] = set()
        self._measured: dict[tuple[Workload, Setting], Runs | MeasurementError] = {}

    def prime(self, workloads: Sequence[Workload]) -> None:
        """Fills the caches of the system, the driver and Triton, so that no timed run has to."""
        fresh = [each for each in workloads if each.is_python and each not in self._primed]
        if fresh and not self.plan.primed:
            self._primed.update(fresh)
            command = together_command([each.words(steps=1) for each in fresh])
            checked(run(command, limit_s=LIMIT_S))

    def prime_tools(self, settings: Sequence[Setting]) -> None:
        """Has the system read each tool's files. A tool that fails will say so when it is timed."""
        tools = {setting.is_check: setting for setting in settings if setting.name != "native"}
        for setting in [] if self.plan.primed else tools.values():
            with contextlib.suppress(MeasurementError):
                self._run([product.PROGRAMS / "tiled_sgemm", 16, 1], setting, LIMIT_S)

    def measure(self, workload: Workload, setting: Setting) -> Runs | None:
        """None if the plan leaves it out."""
        repeats = self.plan.repeats_of(workload.name, setting.name)
        if repeats == 0:
            return None
        key = (workload, setting)
        if key not in self._measured:
            made = Runs(self.plan.steps_of(workload, setting), setting.unsteady_steps)
            try:
                for _ in range(repeats):
                    self.add_run(made, workload, setting)
                self._measured[key] = made
            except MeasurementError as error:
                self._measured[key] = error
        outcome = self._measured[key]
        if isinstance(outcome, MeasurementError):
            raise outcome
        return outcome

    def add_run(self, made: Runs, workload: Workload, setting: Setting) -> None:
        """A warm run that adds to the cache was not warm. It gives only steps, and is repeated."""
        limit_s = self.plan.limit_of(workload.name, setting.name)
        for may_repeat in (True, False):
            if made.stopped:
                return
            entries = self._cache_entries()
            latest = self._run(workload.command(made.steps), setting, limit_s)
            if not latest.finished.timed_out:
                require_right_result(latest.finished, made.steps)
            made.runs.append(latest)
            if setting.cold or self._cache_entries() <= entries:
                return
            if may_repeat:
                latest.whole = False
            else:
                latest.flags.append(runs.NOT_WARM)

    def measure_together(self, workloads: Sequence[Workload], setting: Setting) -> None:
        """Takes the steady state of the Python workloads from one process, for measure()."""
        chosen = [
            workload
            for workload in workloads
            if workload.is_python and self.plan.repeats_of(workload.name, setting.name)
        ]
        if not chosen:
            return
        steps = [self.plan.steps_of(workload, setting) for workload in chosen]
        command = together_command(list(map(Workload.words, chosen, steps)))
        limit_s = max(self.plan.limit_of(workload.name, setting.name) for workload in chosen)
        try:
            shared = self._run(command, setting, limit_s)
        except MeasurementError as error:
            self._measured.update({(workload, setting): error for workload in chosen})
            return
        outputs = re.split(r"^WORKLOAD ", shared.finished.output, flags=re.M)[1:]
        outputs += [""] * (len(chosen) - len(outputs))
        for workload, count, output in zip(chosen, steps, outputs, strict=True):
            finished = dataclasses.replace(shared.finished, output=output)
            own = Run(finished, shared.began_s, limit_s, [*shared.flags, runs.TOGETHER], False)
            try:
                if not finished.timed_out:
                    require_right_result(finished, count)
                self._measured[workload, setting] = Runs(count, setting.unsteady_steps, [own])
            except MeasurementError as error:
                self._measured[workload, setting] = error

    def _cache_entries(self) -> set[Path]:
        return set(self._warm_cache.rglob("*"))

    def _run(self, program: Command, setting: Setting, limit_s: float) -> Run:
        output = self._scratch / "output"
        command = setting.command(program, output)
        cache = self._scratch / "cache" if setting.cold else self._warm_cache
        self._scratch.mkdir()
        try:
            began_s = time.monotonic()
            finished = run(command, {"WARPLENS_CACHE_DIR": str(cache)}, limit_s)
            if setting.cold and cache.exists():
                shutil.copytree(cache, self._warm_cache, dirs_exist_ok=True)
            return Run(finished, began_s, limit_s, self._flags(finished, setting, output))
        finally:
            shutil.rmtree(self._scratch)

    @staticmethod
    def _flags(finished: Finished, setting: Setting, output: Path) -> list[str]:
        if finished.timed_out:
            return []
        if setting.is_check:
            return flags_of_check(finished, output)
        if setting.name == "racecheck":
            return flags_of_racecheck(finished)
        checked(finished)
        if setting.arguments and not product.trace_files(output):
            raise MeasurementError(f"nothing was traced\n{finished.describe(lines=10)}")
        return []
