"""Check or trace the GPU kernels of one region of a program, and read traces."""

from warplens._errors import CheckError, Error, IncompleteTraceError
from warplens._read import read
from warplens._regions import Check, Trace, check, init, trace

__all__ = [
    "Check",
    "CheckError",
    "Error",
    "IncompleteTraceError",
    "Trace",
    "check",
    "init",
    "read",
    "trace",
]
