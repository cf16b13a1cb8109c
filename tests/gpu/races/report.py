"""The JSON report of `check` or `analyze data-race`, and what tests assert about it."""

import json
from dataclasses import dataclass, field
from pathlib import Path

CLEAN, FINDINGS, UNCHECKED, COMMAND_FAILED = 0, 1, 3, 4


def lines_of(finding):
    """The (file name, line) of every frame. Folders differ between the build and the test."""
    return {(Path(at.get("file") or "").name, at.get("line")) for at in finding["locations"]}


def describe(finding):
    places = " ".join(f"{name}:{line}" for name, line in sorted(lines_of(finding), key=str))
    return f"{finding['kernel']}: {finding['severity']} {finding['kind']} at {places}"


@dataclass
class Report:
    findings: list = field(default_factory=list)
    unchecked: list = field(default_factory=list)
    skipped: list = field(default_factory=list)

    @classmethod
    def read(cls, path):
        content = json.loads(path.read_text())
        return cls(content["findings"], content["unchecked"], content.get("skipped", []))

    def of_kernel(self, name):
        """What concerns one kernel, or the whole run."""
        return Report(
            [entry for entry in self.findings if entry["kernel"] == name],
            [entry for entry in self.unchecked if entry.get("kernel") in (name, "", None)],
        )

    @property
    def problems(self):
        return [finding for finding in self.findings if finding["severity"] != "info"]

    def launches_skipped(self, flag):
        return sum(entry["count"] for entry in self.skipped if flag in entry["reason"])

    def identities(self):
        """Equal for two analyses of the same records."""
        return sorted(map(describe, self.findings))

    def summary(self):
        reasons = [
            f"{entry.get('kernel')}: unchecked: {entry['reason']}" for entry in self.unchecked
        ]
        return "\n".join([*map(describe, self.findings), *reasons]) or "nothing was reported"

    def assert_clean(self):
        assert not self.problems, self.summary()
        assert not self.unchecked, self.summary()

    def assert_found(self, sides, kinds=()):
        """Some error or warning has a line from each of `sides`, and one of `kinds` if given."""
        assert any(
            all(side & lines_of(finding) for side in sides)
            and (not kinds or finding["kind"] in kinds)
            for finding in self.problems
        ), f"wanted {' or '.join(kinds) or 'a finding'} at {sides}; got:\n{self.summary()}"
