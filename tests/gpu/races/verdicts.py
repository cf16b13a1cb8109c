"""What the PTX memory model says of a kernel. All verdicts are model-labelled."""

from dataclasses import dataclass

from tests.gpu.races.tags import PROGRAM_SOURCES, tagged


class Racy:
    """Must get an error or a warning that holds a line with each tag, and one of `kinds`."""

    def __init__(self, *tags, kinds=(), reason=""):
        self.tags = tags
        self.kinds = kinds
        self.reason = reason or " against ".join(tags)

    def sides(self, source):
        return [tagged(PROGRAM_SOURCES / source, tag) for tag in self.tags]

    def judge(self, cases, kernel, source):
        cases.reports[kernel].assert_found(self.sides(source), self.kinds)


@dataclass
class Benign:
    """Must be checked in full, and get no error or warning."""

    reason: str

    def judge(self, cases, kernel, _source):
        cases.assert_clean(kernel)


@dataclass
class Disputed:
    """The manual and common practice disagree, or the manual is silent. Must be checked in full."""

    reason: str

    def judge(self, cases, kernel, _source):
        report = cases.reports[kernel]
        assert report.problems or not report.unchecked, report.summary()


def outcome(cases, kernel):
    """A few words for a table."""
    report = cases.reports[kernel]
    words = sorted({f"{finding['severity']} {finding['kind']}" for finding in report.findings})
    words += ["unchecked"] * bool(report.unchecked) + ["ended early"] * (kernel in cases.endings)
    return ", ".join(words) or "clean"
