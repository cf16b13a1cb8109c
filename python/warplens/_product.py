"""The compiled program and library, which do all the work."""

import ctypes
import functools
import os
from pathlib import Path

# Bound now, since a test may patch them while its region ends.
from subprocess import DEVNULL, PIPE, CompletedProcess, Popen

from warplens._errors import Error


def _find(name: str) -> Path:
    home = os.environ.get("WARPLENS_HOME") or Path(__file__).parent
    path = Path(home, name).absolute()
    if not path.is_file():
        raise Error(
            f"there is no {path}; install warplens with pip, or set WARPLENS_HOME to the folder "
            "that holds its bin and lib"
        )
    return path


def program() -> Path:
    return _find("bin/warplens")


def run(*arguments: str | Path) -> CompletedProcess[str]:
    command = [program(), *arguments]
    with Popen(
        command, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, encoding="utf-8", errors="replace"
    ) as child:
        stdout, stderr = child.communicate()
    return CompletedProcess(command, child.returncode, stdout, stderr)


def failure(status: int, stderr: str) -> Error:
    return Error(stderr.strip().removeprefix("Error: ") or f"warplens ended with status {status}")


@functools.cache
def library() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(str(_find("lib/libwarplens.so")))
    except OSError as error:
        raise Error(f"{error}; install a warplens that was built for this system") from error
    text = ctypes.c_char_p
    for function in (loaded.warplens_prepare, loaded.warplens_begin, loaded.warplens_end):
        function.restype = text
        function.errcheck = _raise_message  # type: ignore[assignment]
    loaded.warplens_begin.argtypes = [ctypes.POINTER(text), text, text, ctypes.c_int]
    loaded.warplens_trace_path.argtypes = [ctypes.c_size_t]
    loaded.warplens_trace_path.restype = text
    return loaded


def _raise_message(message: bytes | None, *_: object) -> None:
    if message is not None:
        raise Error(message.decode(errors="replace"))
