"""Runs `warplens check` and `warplens analyze data-race`, and keeps their reports."""

import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from bench import process, product
from tests.gpu.races.report import Report

RACES = [product.PROGRAMS / "races"]

# The watchdog's limit also covers rewriting the kernel.
CASE_SETTINGS = {"CASE_TIMEOUT_S": "10", "CASE_SLOW_S": "0.2"}
LIMIT_S = 120


@dataclass
class Checked:
    status: int
    output: str
    report: Report
    seconds: float
    traces: Path | None = None

    @property
    def passed(self):
        return re.findall(r"^PASS (\S+)$", self.output, re.MULTILINE)


@dataclass
class Cases:
    """The outcome of cases that each launch the kernel of their own name."""

    reports: dict[str, Report] = field(default_factory=dict)
    endings: dict[str, str] = field(default_factory=dict)  # Of those that ended their process.

    def assert_clean(self, case):
        assert case not in self.endings, self.endings[case]
        self.reports[case].assert_clean()


class Checker:
    """Writes LABEL.json and LABEL.txt to `folder`, and traces to `kept_traces` if there is one."""

    def __init__(self, folder, scratch, cache=None, kept_traces=None):
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._scratch = scratch
        self._kept_traces = kept_traces
        self._env = {**CASE_SETTINGS, **({"WARPLENS_CACHE_DIR": cache} if cache else {})}

    def check(self, label, command, options=(), env=None, save=None, limit_s=LIMIT_S):
        """`save` says whether to save traces; by default they are saved only to be kept."""
        traces = None
        if save or (save is None and self._kept_traces):
            traces = (self._kept_traces or self._scratch / "traces") / label
            shutil.rmtree(traces, ignore_errors=True)
            traces.mkdir(parents=True)
            options = [*options, "--save-traces", traces]
        checked = self._run(label, ["check", *options], ["--", *command], env or {}, limit_s)
        checked.traces = traces
        return checked

    def check_cases(self, label, command, cases):
        """Runs `command CASE...`, again from the next case whenever one hangs or faults."""
        outcome, remaining = Cases(), list(cases)
        while remaining:
            run = self.check(f"{label}-{len(outcome.endings)}", [*command, *remaining])
            attempted = remaining[: len(run.passed) + 1]
            assert run.passed == attempted[: len(run.passed)], run.output
            for case in attempted:
                outcome.reports[case] = run.report.of_kernel(case)
            if len(attempted) > len(run.passed):
                outcome.endings[attempted[-1]] = run.output[-2000:]
                # If nothing can run, a process for each case would only waste time.
                assert len(outcome.endings) < len(outcome.reports), run.output
            remaining = remaining[len(attempted) :]
        return outcome

    def analyze(self, label, traces):
        return self._run(label, ["analyze", "data-race"], [traces], {}, LIMIT_S)

    def _run(self, label, before, after, env, limit_s):
        path = self._folder / f"{label}.json"
        path.unlink(missing_ok=True)
        command = [product.WARPLENS, *before, "--format", "json", "-o", path, *after]
        finished = process.run(command, {**self._env, **env}, limit_s)
        path.with_suffix(".txt").write_text(f"{finished.output}\n{finished.describe(lines=1)}\n")
        print(finished.describe())
        assert not finished.timed_out, finished.describe()
        assert path.exists(), finished.describe()
        return Checked(finished.status, finished.output, Report.read(path), finished.seconds)
