"""The findings that are argued to be real. Any other error or warning fails the sweep."""

import re

from sweep.accepted import limits, others, tensor_cores

ACCEPTED = tensor_cores.ACCEPTED + others.ACCEPTED


def argument_for(kernel: str, kind: str, instructions: list[str]) -> str | None:
    covering = (entry for entry in ACCEPTED if entry.covers(kernel, kind, instructions))
    return next((entry.argument for entry in covering), None)


def is_known_limit(kernel: str, reason: str) -> bool:
    return any(
        re.search(kernels, kernel) and re.search(reasons, reason)
        for kernels, reasons in limits.KNOWN_LIMITS
    )
