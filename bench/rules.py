"""Options whose number can differ by workload and setting, such as `--repeats 3 racecheck=1`."""

import argparse
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Rule:
    number: int
    names: frozenset[str] = frozenset()  # It applies to the runs that have all of these.


def parse(text: str, known: Collection[str], least: int) -> Rule:
    """Reads N, NAME=N or WORKLOAD:SETTING=N."""
    match = re.fullmatch(r"(?:([\w:]+)=)?([0-9]{1,6})", text)
    if match is None or int(match[2]) < least:
        raise argparse.ArgumentTypeError(
            f"'{text}' is not N, NAME=N or WORKLOAD:SETTING=N, with N from {least} to 999999"
        )
    names = frozenset(match[1].split(":") if match[1] else [])
    for name in sorted(names.difference(known)):
        raise argparse.ArgumentTypeError(
            f"'{name}' is no workload or setting; choose from {', '.join(known)}"
        )
    return Rule(int(match[2]), names)


def number_for(rules: Sequence[Rule], default: int, *names: str) -> int:
    """The last rule that applies decides."""
    return next((rule.number for rule in reversed(rules) if rule.names <= set(names)), default)
