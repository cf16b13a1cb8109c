"""The twins of programs/races/twins_*.cu, and the lines at which each racy one must be reported."""

import re

from tests.gpu.races.tags import PROGRAM_SOURCES, tagged


def _read(source):
    """Yields (name, sides). Twins with no tag since the last TWINS share those of the last."""
    tags = [tagged(source, "a"), tagged(source, "b")]
    start, sides = 0, []
    for number, line in enumerate(source.read_text().splitlines(), start=1):
        if match := re.match(r"TWINS\((\w+),", line):
            own = [{place for place in tag if start < place[1] < number} for tag in tags]
            start, sides = number, [side for side in own if side] or sides
            yield match[1], sides


SIDES = dict(twin for file in sorted(PROGRAM_SOURCES.glob("twins_*.cu")) for twin in _read(file))

# Where the kind is beyond doubt.
KINDS = {
    "two_writers": ["write-after-write"],
    "byte_neighbours": ["write-after-write"],
    "block_scope_atomics": ["narrow-scope"],
    "write_then_tma_load": ["missing-proxy-fence"],
    "arrival_before_init": ["mbarrier-misuse"],
    "too_many_arrivals": ["mbarrier-misuse"],
    "peer_not_started": ["access-before-start"],
    "peer_exited": ["access-after-exit"],
}
