"""Outcomes added up, as JSON and as text."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from sweep.outcome import Event, Outcome, argument_for, finding_key
from sweep.reading import Json

PASSED, FAILED, INCOMPLETE = 0, 1, 3
LEAST_SHARE_INSTRUMENTED = 0.99

# The least pressing first, since the end of the output is what gets read.
HEADINGS = {
    "note": "Notes in traces",
    "close": "Compared with a tolerance",
    "incomparable": "Not compared, since two native runs are far apart",
    "skipped": "Skipped, since they fail natively",
    "not loaded": "Libraries that do not load",
    "cut off": "Cut off",
    "fallback": "Kernels that ran natively",
    "known limit": "Unchecked, by a known limit",
    "unchecked": "Unchecked",
    "damaged": "Damaged or incomplete output",
    "sweep error": "Errors of the sweep itself",
    "timeout": "Timeouts",
    "crash": "Crashes",
    "changed": "Changed results",
}
_FAILURES = ("unchecked", "damaged", "sweep error", "timeout", "crash", "changed")
_VERDICTS = ("identical", "close", "incomparable", "changed", "failed", "skipped")
_NAME_WIDTH = 200
_MOST_EXAMPLES = 3


def _row(outcomes: Sequence[Outcome]) -> Json:
    kernels = [kernel for outcome in outcomes for kernel in outcome.kernels]
    distinct = {(kernel.mangled, kernel.checksum) for kernel in kernels}
    native = {(kernel.mangled, kernel.checksum) for kernel in kernels if not kernel.instrumented}
    verdicts = Counter(outcome.verdict for outcome in outcomes if outcome.verdict)
    return {
        "kernels": len(distinct),
        "instrumented": len(distinct - native),
        "traced_launches": sum(outcome.traced_launches for outcome in outcomes),
        "checked_launches": sum(outcome.checked_launches for outcome in outcomes),
        "cases": sum(verdicts.values()),
        **{verdict: verdicts[verdict] for verdict in _VERDICTS},
        "seconds": round(sum(sum(outcome.seconds.values()) for outcome in outcomes), 1),
    }


def _events(outcomes: Sequence[Outcome]) -> list[Json]:
    cases: dict[Event, dict[str, None]] = {}
    for outcome in outcomes:
        for event in outcome.events:
            cases.setdefault(event, {})[outcome.case] = None
    return [asdict(event) | {"cases": list(names)} for event, names in cases.items()]


def _findings(outcomes: Sequence[Outcome]) -> list[Json]:
    """One for each kernel and kind, since unrolled code repeats a race at thousands of pairs."""
    pairs: dict[tuple[str, ...], dict[tuple[str, ...], Json]] = {}
    cases: dict[tuple[str, ...], dict[str, None]] = {}
    for outcome in outcomes:
        for finding in outcome.findings:
            argument = argument_for(finding) or ""
            key = finding["kernel"], finding["kind"], finding["severity"], argument
            pairs.setdefault(key, {}).setdefault(finding_key(finding), finding)
            cases.setdefault(key, {})[outcome.case] = None
    return [
        {
            **dict(zip(("kernel", "kind", "severity"), key, strict=False)),
            "accepted_because": key[-1] or None,
            "cases": list(cases[key]),
            "pairs": len(pairs[key]),
            "examples": [
                {"message": finding["message"], "sides": finding["sides"]}
                for finding in list(pairs[key].values())[:_MOST_EXAMPLES]
            ],
        }
        for key in sorted(pairs, key=lambda key: (not key[-1], key))
    ]


def _status(report: Json) -> int:
    total, kinds = report["total"], {event["kind"] for event in report["events"]}
    if (
        kinds.intersection(_FAILURES)
        or any(not finding["accepted_because"] for finding in report["findings"])
        or total["instrumented"] < LEAST_SHARE_INSTRUMENTED * total["kernels"]
    ):
        return FAILED
    cut_short = report["not_reached"] or kinds & {"cut off", "not loaded"} or not report["ended"]
    rows = [total, *(row for row in report["libraries"].values() if row["cases"])]
    needed = [{"trace": "kernels", "check": "checked_launches"}.get(way) for way in report["ways"]]
    idle = any(row["cases"] == row["skipped"] for row in rows)
    idle = idle or any(row[key] == 0 for row in rows for key in needed if key)
    return INCOMPLETE if cut_short or idle else PASSED


def build(outcomes: Sequence[Outcome], run: Json) -> Json:
    """`run` has `ways`, `not_reached` and `ended`, and whatever else describes the run."""
    libraries = sorted({outcome.library for outcome in outcomes})
    first_cases: dict[tuple[str, str], str] = {}
    for outcome in outcomes:
        for kernel in outcome.kernels:
            first_cases.setdefault((kernel.mangled, kernel.checksum), outcome.case)
    report = {
        "version": 1,
        **run,
        "total": _row(outcomes),
        "libraries": {name: _row([o for o in outcomes if o.library == name]) for name in libraries},
        "findings": _findings(outcomes),
        "events": _events(outcomes),
        "cases": [
            {"case": o.case, "verdict": o.verdict, "seconds": o.seconds, "records": o.records}
            for o in outcomes
            if o.verdict
        ],
        "kernels": [
            {"mangled_name": mangled, "checksum": checksum, "case": case}
            for (mangled, checksum), case in first_cases.items()
        ],
    }
    return report | {"status": _status(report)}


def _some(names: Sequence[str], most: int = 4) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _event_lines(events: Sequence[Json]) -> Iterator[str]:
    for kind, heading in HEADINGS.items():
        if chosen := [event for event in events if event["kind"] == kind]:
            yield f"\n{heading}:"
        for event in chosen:
            yield f"  {_some(event['cases'])} [{event['way']}]"
            if event["kernel"]:
                yield f"    in {event['kernel'][:_NAME_WIDTH]}"
            yield textwrap.indent(event["detail"], "    ")


def _finding_lines(findings: Sequence[Json]) -> Iterator[str]:
    if findings:
        yield "\nFindings:"
    for finding in findings:
        standing = "accepted" if finding["accepted_because"] else "NOT ACCEPTED"
        yield f"  {standing}: {finding['severity']} {finding['kind']} in {_some(finding['cases'])}"
        yield f"    in {finding['kernel'][:_NAME_WIDTH]}"
        example = finding["examples"][0]
        yield f"    {example['message']} (1 of {finding['pairs']} pairs of instructions)"
        for side in example["sides"]:
            yield f"    {side['action']} at pc {side['pc']}: {side['sass']}"


def _table_lines(report: Json) -> Iterator[str]:
    columns = ("kernels", "instrumented", "checked_launches", "cases", *_VERDICTS, "seconds")
    yield "\n" + " " * 14 + " ".join(columns)
    for name, row in [*report["libraries"].items(), ("total", report["total"])]:
        share = f"{row['instrumented'] / row['kernels']:.2%}" if row["kernels"] else "-"
        cells = row | {"instrumented": share}
        yield f"{name:<14}" + " ".join(f"{cells[key]:>{len(key)}}" for key in columns)


def as_text(report: Json) -> str:
    lines = [*_event_lines(report["events"]), *_finding_lines(report["findings"])]
    lines += _table_lines(report)
    if left := Counter(case.partition("/")[0] for case in report["not_reached"]):
        lines.append("Not reached: " + ", ".join(f"{n} of {suite}" for suite, n in left.items()))
    counts = Counter(event["kind"] for event in report["events"])
    unaccepted = sum(not finding["accepted_because"] for finding in report["findings"])
    facts = [f"{kind} {counts[kind]}" for kind in ("fallback", "known limit", *_FAILURES)]
    facts += [f"findings {len(report['findings'])}, of which not accepted {unaccepted}"]
    verdict = {PASSED: "passed", FAILED: "FAILED", INCOMPLETE: "INCOMPLETE"}[report["status"]]
    lines.append(f"sweep {verdict} in {report['seconds']:.0f} s: {', '.join(facts)}")
    return "\n".join(lines)
