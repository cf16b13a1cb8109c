import ctypes
import itertools
import json
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from os import getpid  # Bound now, since a test may patch it while its region ends.
from pathlib import Path
from types import TracebackType
from typing import Any

from warplens import _product
from warplens._errors import CheckError, Error

Option = str | int | float | bool | os.PathLike[str] | Sequence[str | int] | None

_STDERR = 2
_WAIT_MS = 200  # Between chances for KeyboardInterrupt.
_UNCHECKED = 3


def init() -> None:
    """Sets warplens up. Call it before anything initialises CUDA, unless a region comes first."""
    _product.library().warplens_prepare()


def _encode(name: str, value: Option) -> bytes:
    if isinstance(value, bool):
        value = int(value)
    elif isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif isinstance(value, Sequence) and not isinstance(value, str | bytes):
        value = ",".join(map(str, value))
    if not isinstance(value, str | int | float):
        raise Error(f"the option {name} is a {type(value).__name__}; give text, a number or a list")
    if value == "" or "\0" in str(value):
        raise Error(f"the option {name} is empty or holds a NUL; give None for its default")
    return os.fsencode(f"{name}={value}")


def _status_of(report: Mapping[str, Any]) -> int:
    """Not from the child's status, which reads as 0 in a process that ignores SIGCHLD."""
    if report["summary"]["errors"] or report["summary"]["warnings"]:
        return 1
    return _UNCHECKED if report["unchecked"] else 0


def _caller() -> str:
    frame = sys._getframe(2)
    return f"the region at {frame.f_code.co_filename}:{frame.f_lineno}"


class _Region:
    def __init__(self, options: Mapping[str, Option], name: str, message_fd: int) -> None:
        self._options = [_encode(key, value) for key, value in options.items() if value is not None]
        self._name = name
        self._message_fd = message_fd
        self._process: int | None = None

    def _begin(self, results: str) -> None:
        options = (ctypes.c_char_p * (len(self._options) + 1))(*self._options, None)
        _product.library().warplens_begin(
            options, os.fsencode(results), os.fsencode(self._name), self._message_fd
        )
        self._process = getpid()

    def _is_ours(self) -> bool:
        """A forked child leaves the region to its parent."""
        return self._process == getpid()

    def _end(self, error: BaseException | None) -> None:
        library = _product.library()
        try:
            while not isinstance(error, KeyboardInterrupt) and not library.warplens_wait(_WAIT_MS):
                pass
        finally:
            self._process = None
            library.warplens_end()


class Check(_Region):
    """What check() returns. Its results can be read once the region has ended."""

    def __init__(
        self,
        options: Mapping[str, Option],
        name: str,
        *,
        raises: bool = True,
        allow_unchecked: bool = False,
        allow_no_kernel: bool = False,
        suppress: str | os.PathLike[str] | None = None,
        message_fd: int = _STDERR,
    ) -> None:
        super().__init__(options, name, message_fd)
        self._raises = raises
        self._allow_unchecked = allow_unchecked
        self._flags = ["--allow-no-kernel"] if allow_no_kernel else []
        self._suppresses = suppress is not None
        if suppress is not None:
            self._flags.append(f"--suppress={Path(suppress).absolute()}")
        self._folder = ""
        self._result: tuple[int, dict[str, Any], str] | None = None

    def _ended(self) -> tuple[int, dict[str, Any], str]:
        if self._result is None:
            raise Error("this region has no results; read them after its `with` block")
        return self._result

    @property
    def status(self) -> int:
        """As `warplens check` exits: 0 if clean, 1 for findings, 3 if not all was checked."""
        return self._ended()[0]

    @property
    def ok(self) -> bool:
        return self.status == 0 or (self.status == _UNCHECKED and self._allow_unchecked)

    @property
    def report(self) -> dict[str, Any]:
        """As `warplens check --format json` writes it."""
        return self._ended()[1]

    @property
    def findings(self) -> list[dict[str, Any]]:
        return list(self.report["findings"])

    @property
    def unchecked(self) -> list[dict[str, Any]]:
        return list(self.report["unchecked"])

    @property
    def skipped(self) -> list[dict[str, Any]]:
        """What the options left out, which does not change the status."""
        return list(self.report["skipped"])

    @property
    def text(self) -> str:
        return self._ended()[2]

    def _render(self, layout: str) -> str:
        done = _product.run("results", self._folder, f"--format={layout}", *self._flags)
        if done.returncode not in (0, 1, _UNCHECKED) or not done.stdout:
            raise _product.failure(done.returncode, done.stderr)
        return done.stdout

    def __enter__(self) -> "Check":
        if self._is_ours():
            raise Error(f"{self._name} is already open; regions can neither nest nor overlap")
        self._result = None
        self._folder = str(Path(tempfile.mkdtemp(prefix="warplens-check-")).absolute())
        try:
            if self._suppresses:
                self._render("text")  # So that a mistake in the file shows before the work.
            self._begin(self._folder)
        except BaseException:
            shutil.rmtree(self._folder, ignore_errors=True)
            raise
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        __tracebackhide__ = True
        if not self._is_ours():
            return
        try:
            self._end(error)
            report = json.loads(self._render("json"))
            self._result = _status_of(report), report, self._render("text").rstrip()
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)
        if self.ok or not self._raises:
            return
        if error is None or (isinstance(error, SystemExit) and not error.code):
            raise CheckError(self.text, self.report)
        if self.status != _UNCHECKED or self.report["summary"]["launches"]:
            print(self.text, file=sys.stderr)  # The block's own exception goes on.


class Trace(_Region):
    """What trace() returns. `paths` lists its traces once the region has ended."""

    def __init__(self, options: Mapping[str, Option], name: str) -> None:
        super().__init__(options, name, _STDERR)
        self.paths: list[Path] = []

    def __enter__(self) -> "Trace":
        self._begin("")
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if not self._is_ours():
            return
        self._end(error)
        paths = map(_product.library().warplens_trace_path, itertools.count())
        self.paths = [Path(os.fsdecode(path)) for path in itertools.takewhile(bool, paths)]
        if not self.paths and error is None:
            warnings.warn(f"{self._name} traced no launch", RuntimeWarning, stacklevel=2)


def check(
    *,
    raises: bool = True,
    allow_unchecked: bool = False,
    allow_no_kernel: bool = False,
    suppress: str | os.PathLike[str] | None = None,
    **options: Option,
) -> Check:
    """Checks the kernels that any thread launches inside a `with` block, for races and hangs.

    Leaving the block waits for them, and raises CheckError unless they are clean. The options are
    the long flags of `warplens check`, as in `kernel_filters="gemm"` and `fast=True`.
    """
    return Check(
        options,
        _caller(),
        raises=raises,
        allow_unchecked=allow_unchecked,
        allow_no_kernel=allow_no_kernel,
        suppress=suppress,
    )


def trace(instrument: str | Sequence[str] | None = None, **options: Option) -> Trace:
    """Traces the kernels that any thread launches inside a `with` block.

    Leaving the block waits until the files are written. The options are the long flags of
    `warplens trace`, as in `output_dir="out"` and `trace_format="wlt"`.
    """
    return Trace({"instrument": instrument, **options}, _caller())
