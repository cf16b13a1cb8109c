"""What became of one case."""

from collections import Counter
from dataclasses import dataclass, field

from sweep import accepted
from sweep.reading import Json


@dataclass(frozen=True)
class Event:
    kind: str  # A key of report.HEADINGS.
    way: str
    detail: str
    kernel: str = ""


@dataclass(frozen=True)
class Kernel:
    mangled: str
    checksum: str
    name: str
    instrumented: bool


@dataclass
class Outcome:
    library: str
    case: str
    # identical, close, changed, incomparable, failed, skipped or cut off; empty outside a case.
    verdict: str = ""
    seconds: dict[str, float] = field(default_factory=dict)
    kernels: set[Kernel] = field(default_factory=set)
    traced_launches: int = 0
    checked_launches: int = 0
    records: int = 0
    events: list[Event] = field(default_factory=list)
    findings: list[Json] = field(default_factory=list)


def finding_key(finding: Json) -> tuple[str, ...]:
    pcs = sorted(side["pc"] for side in finding["sides"])
    return finding["kernel"], finding["kind"], finding["severity"], *pcs


def argument_for(finding: Json) -> str | None:
    instructions = [side["sass"] for side in finding["sides"]]
    return accepted.argument_for(finding["kernel"], finding["kind"], instructions)


class CheckProgress:
    """A process's report only grows. What it has gained belongs to the case that just ran."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, ...]] = Counter()

    def _gain(self, key: tuple[str, ...], count: int) -> int:
        gain = max(count - self._counts[key], 0)
        self._counts[key] += gain
        return gain

    def add_news(self, report: Json, way: str, outcome: Outcome) -> None:
        outcome.checked_launches += self._gain(("launches",), report["summary"]["launches"])
        for finding in report["findings"]:
            if finding["severity"] != "info" and self._gain(finding_key(finding), finding["count"]):
                outcome.findings.append(finding)
        for entry in report["unchecked"]:
            if self._gain((entry["kernel"], entry["reason"]), max(entry["count"], 1)):
                is_known = accepted.is_known_limit(entry["kernel"], entry["reason"])
                kind = "known limit" if is_known else "unchecked"
                outcome.events.append(Event(kind, way, entry["reason"], entry["kernel"]))
