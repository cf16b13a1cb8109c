"""Source lines that are marked with a comment such as `// @race-a`."""

import re

from bench.product import ROOT

PROGRAM_SOURCES = ROOT / "tests/gpu/programs/races"


def tagged(source, tag):
    """The (file name, line) of each line of `source` that has the tag."""
    pattern = re.compile(rf"(//|#).*@{re.escape(tag)}(\s|$)")
    lines = enumerate(source.read_text().splitlines(), start=1)
    found = {(source.name, number) for number, line in lines if pattern.search(line)}
    assert found, f"{source.name} has no @{tag}"
    return found
