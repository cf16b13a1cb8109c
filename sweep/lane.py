"""One worker for each way. They take each case in turn, so all three have the same history."""

import contextlib
import shutil
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from sweep import memory, reading
from sweep.catalog import Suite
from sweep.keep import Keeper
from sweep.link import Deadline, Link, LostError, last_words
from sweep.outcome import CheckProgress, Event, Kernel, Outcome
from sweep.settings import CHECK, NATIVE, TRACE, Files, Settings

_LOAD_LIMIT_S = 90.0
# The report of check is read after each case, and has a limit of its own. So start afresh then.
_MOST_FINDINGS_PER_PROCESS = 3000
# A process with fewer behind it has little memory to give back.
_FEWEST_CASES_BEFORE_RESTART = 10


class Worker:
    def __init__(self, way: str, folder: Path, settings: Settings, deadline: Deadline) -> None:
        self.files = Files(folder)
        shutil.rmtree(folder, ignore_errors=True)
        self.files.traces.mkdir(parents=True)
        launcher = settings.launcher(way, self.files)
        self.link = Link(launcher, self.files, settings.environment(folder), deadline)
        self.loaded: set[Suite] = set()
        self.results: Path | None = None
        self.progress = CheckProgress()
        self.cases = 0
        self.is_lost = False


class Lane:
    def __init__(
        self,
        folder: Path,
        settings: Settings,
        deadline: Deadline,
        keeper: Keeper | None,
        record: Callable[[Outcome], None],
    ) -> None:
        self._folder, self._settings, self._deadline = folder, settings, deadline
        self._keeper, self._record = keeper, record
        self._workers: dict[str, Worker] = {}
        self._suite: Suite | None = None

    @property
    def runtime(self) -> str | None:
        return self._suite.runtime if self._suite else None

    def has_loaded(self, suite: Suite) -> bool:
        return any(suite in worker.loaded for worker in self._workers.values())

    def load(self, suite: Suite) -> list[str] | None:
        """The names of its cases, once every way has it. Starts the workers that are missing."""
        if self.runtime != suite.runtime:
            self.close()
        self._suite = suite
        for way in self._settings.ways:
            if way not in self._workers:
                self._workers[way] = Worker(way, self._folder / way, self._settings, self._deadline)
            request = {"runtime": suite.runtime, "module": suite.module}
            self._workers[way].link.send(request, _LOAD_LIMIT_S)
        outcome, names = Outcome(suite.library, f"import {suite.module}"), []
        for way in self._settings.ways:
            if reply := self._receive(way, outcome):
                worker, names = self._workers[way], reply["cases"]
                worker.loaded.add(suite)
                worker.results = Path(reply["results"]) if reply["results"] else None
        if outcome.events and outcome.events[0].kind == "skipped":
            outcome.events = [Event("not loaded", NATIVE, outcome.events[0].detail)]
        self._finish(outcome)
        return None if outcome.events else names

    def is_ready_for(self, suite: Suite) -> bool:
        ready = [worker for worker in self._workers.values() if suite in worker.loaded]
        return len(ready) == len(self._settings.ways)

    def run(self, suite: Suite, case: str, label: str) -> None:
        outcome = Outcome(suite.library, label)
        try:
            self._run(suite, case, outcome)
        except Exception:
            outcome.verdict = "failed"
            outcome.events.append(_own_error())
            for worker in self._workers.values():
                worker.is_lost = True
        self._finish(outcome)
        cases = max((worker.cases for worker in self._workers.values()), default=0)
        if cases >= _FEWEST_CASES_BEFORE_RESTART and memory.is_short():
            self.close()  # Each kernel that a process has traced holds memory until it exits.

    def _run(self, suite: Suite, case: str, outcome: Outcome) -> None:
        differences: dict[str, float | None] = {}
        for way in self._settings.ways:
            started = time.monotonic()
            request = {
                "runtime": suite.runtime,
                "module": suite.module,
                "case": case,
                "reference": str(self._folder / "reference"),
                "arrays": str(self._workers[way].files.arrays),
                "is_reference": way == NATIVE,
            }
            self._workers[way].cases += 1
            self._workers[way].link.send(request, self._settings.case_limit_s)
            if reply := self._receive(way, outcome):
                differences[way] = reply["difference"]
            with _noting_damage(way, outcome):
                self._inspect(way, outcome, succeeded=way in differences)
            outcome.seconds[way] = round(time.monotonic() - started, 2)
            if NATIVE not in differences or self._deadline.left_s() < 0:
                break
        if len(differences) == len(self._settings.ways):
            outcome.verdict = self._compare(differences, outcome)
        else:
            kinds = {event.kind for event in outcome.events}
            failed = kinds & {"crash", "timeout"}
            outcome.verdict = "failed" if failed else "skipped" if "skipped" in kinds else "cut off"

    def close(self) -> None:
        """Lets the workers exit by themselves, since that can go wrong under warplens too."""
        if self._suite is None:
            return
        outcome = Outcome(self._suite.library, f"exit after {self._suite.module}")
        for worker in self._workers.values():
            worker.link.ask_to_exit(self._settings.case_limit_s)
        failures: dict[str, Event] = {}
        for way, worker in self._workers.items():
            worker.is_lost = True
            try:
                finished = worker.link.wait_for_exit()
                status = finished.status
                with _noting_damage(way, outcome):
                    if way == CHECK:
                        report = reading.final_report(worker.files.report)
                        worker.progress.add_news(report, way, outcome)
                        status = report["summary"]["command_status"]
                if status != 0:
                    failures[way] = Event("crash", way, last_words(finished, worker.files.log))
            except LostError as lost:
                if lost.kind != "cut off":
                    failures[way] = Event(lost.kind, way, str(lost))
        if NATIVE not in failures:
            outcome.events += failures.values()
        self._finish(outcome)

    def _receive(self, way: str, outcome: Outcome) -> reading.Json | None:
        worker = self._workers[way]
        try:
            reply = worker.link.receive()
            if "error" not in reply:
                return reply
            kind, detail = "crash", reply["error"]
        except LostError as lost:
            worker.is_lost = True
            kind, detail = lost.kind, str(lost)
        is_warplens_to_blame = way != NATIVE
        outcome.events.append(
            Event(kind if is_warplens_to_blame or kind == "cut off" else "skipped", way, detail)
        )
        return None

    def _inspect(self, way: str, outcome: Outcome, succeeded: bool) -> None:
        worker = self._workers[way]
        if self._deadline.left_s() < 0 and not succeeded:
            return
        if way == TRACE:
            for launch in reading.launches(worker.files.traces, skip_unreadable=not succeeded):
                _add_launch(launch, outcome, succeeded)
        elif way == CHECK and worker.is_lost and worker.files.report.exists():
            with contextlib.suppress(reading.UnreadableError):  # Its loss is reported already.
                worker.progress.add_news(reading.final_report(worker.files.report), way, outcome)
        elif way == CHECK and worker.results and worker.results.is_dir():
            report = reading.results_so_far(worker.results)
            worker.progress.add_news(report, way, outcome)
            worker.is_lost |= len(report["findings"]) > _MOST_FINDINGS_PER_PROCESS
        is_accounted_for = outcome.checked_launches or any(e.way == CHECK for e in outcome.events)
        if way == CHECK and succeeded and outcome.traced_launches and not is_accounted_for:
            detail = "check counted no launch, although trace did"
            outcome.events.append(Event("unchecked", way, detail))

    def _compare(self, differences: dict[str, float | None], outcome: Outcome) -> str:
        native = differences.pop(NATIVE)
        if native is not None and native > 1:
            outcome.events.append(Event("incomparable", NATIVE, _describe(native)))
            return "incomparable"
        changes = {way: size for way, size in differences.items() if size is not None}
        # Two native runs can agree by luck, so the instructions are evidence too.
        excuse = "two native runs differ" if native is not None else None
        if changes and not excuse and TRACE in self._workers:
            with _noting_damage(TRACE, outcome):
                atomic = reading.float_atomic(self._workers[TRACE].files.traces)
                excuse = atomic and f"it executes {atomic}"
        changed = {way: size for way, size in changes.items() if size > 1 or not excuse}
        outcome.events += [Event("changed", way, _describe(size)) for way, size in changed.items()]
        if changed:
            return "changed"
        if excuse:
            outcome.events.append(Event("close", NATIVE, excuse))
        return "close" if excuse else "identical"

    def _finish(self, outcome: Outcome) -> None:
        """Records the outcome, deletes its traces and drops the workers that are gone."""
        self._record(outcome)
        try:
            if self._keeper:
                self._keeper.keep(outcome, {way: each.files for way, each in self._workers.items()})
        except Exception:
            outcome.events.append(_own_error())
        for way, worker in list(self._workers.items()):
            if worker.is_lost:
                self._workers.pop(way).link.close()
                shutil.rmtree(self._folder / way, ignore_errors=True)
            else:
                for path in worker.files.traces.glob("kernel_*"):
                    if path.suffix != ".cubin":  # Written only at a kernel's first launch.
                        path.unlink(missing_ok=True)


def _own_error() -> Event:
    return Event("sweep error", NATIVE, traceback.format_exc(limit=-3).strip())


@contextlib.contextmanager
def _noting_damage(way: str, outcome: Outcome) -> Iterator[None]:
    try:
        yield
    except reading.UnreadableError as error:
        outcome.events.append(Event("damaged", way, str(error)))


def _add_launch(launch: reading.Json, outcome: Outcome, succeeded: bool) -> None:
    name, state, reason = launch["unmangled_name"], launch["state"], launch["reason"]
    outcome.kernels.add(
        Kernel(launch["mangled_name"], launch["kernel_checksum"], name, state != "native")
    )
    outcome.traced_launches += 1
    outcome.records += launch["records"]
    outcome.events += [Event("note", TRACE, note, name) for note in launch["notes"]]
    if state == "native":
        outcome.events.append(Event("fallback", TRACE, reason, name))
    elif state != "complete" and "size limit" not in reason:
        outcome.events.append(Event("damaged" if succeeded else "note", TRACE, reason, name))


def _describe(difference: float) -> str:
    return f"the results differ by {difference:.3g} times the tolerance"
