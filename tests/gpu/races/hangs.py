"""Kernels that hang, with the line and the cause that must be reported. Model-labelled.

Each ends its own process after CASE_TIMEOUT_S seconds.
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.gpu.races import corpus
from tests.gpu.races.checker import RACES
from tests.gpu.races.report import lines_of
from tests.gpu.races.tags import PROGRAM_SOURCES, tagged


@dataclass(frozen=True)
class Hang:
    kernel: str
    cause: str
    lines: set  # The (file name, line) of the root wait; any of them for a circular one.
    command: list
    fixed_command: list

    def assert_found(self, report):
        """Every root is at a tagged line and has the cause, and there is one."""
        hangs = [finding for finding in report.findings if finding["kind"] == "hang"]
        roots = [finding for finding in hangs if finding["severity"] == "error"]
        told = "\n".join([report.summary(), *(f"{f['hang']}: {f['message']}" for f in hangs)])
        assert roots, told
        for root in roots:
            assert root["kernel"] == self.kernel, told
            assert self.lines & lines_of(root), f"wanted {self.lines}; got:\n{told}"
            assert root["hang"]["cause"] == self.cause, told


def _case(name, cause, lines):
    kernel = f"{name}_buggy"
    return Hang(kernel, cause, lines, [*RACES, kernel], [*RACES, f"{name}_fixed"])


def _of_corpus(name, cause):
    return _case(name, cause, tagged(corpus.FOLDER / f"{name}.cu", "hang"))


def _of_twins(name, cause):
    source = PROGRAM_SOURCES / "hangs.cu"
    own = re.search(rf"void {name}\(.*?HANGS\(", source.read_text(), re.DOTALL)
    first, last = (own.string.count("\n", 0, at) + 1 for at in own.span())
    return _case(name, cause, {at for at in tagged(source, "hang") if first < at[1] < last})


def _of_gluon():
    source = Path(__file__).with_name("gluon_hang.py")
    buggy, fixed = ([sys.executable, source, twin] for twin in ("buggy", "fixed"))
    return Hang("gluon_copy", "missing-bytes", tagged(source, "hang"), buggy, fixed)


# Cases of the program `races`, by kernel.
CUDA = {
    hang.kernel: hang
    for hang in [
        _of_corpus("hang_arrive_count", "missing-arrivals"),
        _of_corpus("hang_expect_tx_large", "missing-bytes"),
        _of_corpus("hang_flag_never_set", "flag-never-set"),
        _of_corpus("hang_named_bar_count", "barrier-count"),
        _of_twins("hang_wrong_phase", "wrong-phase"),
        _of_twins("hang_circular", "circular-wait"),
        _of_twins("hang_slot_never_freed", "missing-arrivals"),
        _of_twins("hang_cluster_skip", "skipped-cluster-barrier"),
        _of_twins("hang_lock_kept", "flag-never-set"),
    ]
}
GLUON = _of_gluon()
ALL = {**CUDA, GLUON.kernel: GLUON}

# Cases of `races` that must end by themselves, with their CASE_SLOW_S.
HEALTHY = {
    "slow_progress_buggy": 12,
    "slow_progress_fixed": 12,
    "long_loop": 30,
    "long_lane": 15,
    "sleep_after_launch": 30,
    "host_flag": 12,
}
