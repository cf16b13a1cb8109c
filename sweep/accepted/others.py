"""Real findings in all other kernels."""

from sweep.accepted.entry import Accepted

ACCEPTED: tuple[Accepted, ...] = ()
