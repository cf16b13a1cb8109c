"""What the parts of the benchmark share: checked runs, and tables of results."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from bench.process import Finished

Row = dict[str, str | float | None]


class MeasurementError(Exception):
    """A run that gave no figure worth reporting."""


def checked(finished: Finished) -> Finished:
    if finished.status != 0:
        raise MeasurementError(finished.describe(lines=10))
    return finished


def checked_in_full(finished: Finished) -> Finished:
    """Under `check`, status 1 means findings, and a right result says that nothing else failed."""
    if finished.status not in (0, 1) or "check=PASS" not in finished.output:
        raise MeasurementError(finished.describe(lines=10))
    return finished


def step_times_ms(output: str) -> list[float]:
    return [float(ms) for ms in re.findall(r"TIME ms=([\d.]+)", output)]


@dataclass(frozen=True)
class Column:
    key: str
    heading: str
    style: str = ""  # A format specification; empty for text.
    spread: bool = False  # Also the fastest and slowest samples, and their number.

    def text(self, row: Row) -> str:
        if row.get(self.key) is None:
            for sign, key in ((">", f"{self.key}_at_least"), ("<", f"{self.key}_at_most")):
                if key in row:
                    return f"{sign}{row[key]:{self.style}}"
            return "-"
        text = format(row[self.key], self.style)
        if not self.spread:
            return text
        fastest, slowest = row[f"fastest_{self.key}"], row[f"slowest_{self.key}"]
        count = row[f"{self.key}_samples"]
        spread = "" if count == 1 else f"{fastest:{self.style}} to {slowest:{self.style}}, "
        return f"{text} ({spread}n={count})"


_watchers: list[Callable[["Table"], None]] = []


@contextlib.contextmanager
def watching_tables(watcher: Callable[["Table"], None]) -> Iterator[None]:
    """Calls `watcher` whenever a table gets a row or an error."""
    _watchers.append(watcher)
    try:
        yield
    finally:
        _watchers.remove(watcher)


@dataclass
class Table:
    """Prints each row as it arrives, so that an interrupted run still tells something."""

    title: str
    columns: Sequence[Column]
    name: str = ""  # Its key in the JSON, if not that of its part.
    rows: list[Row] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def add(self, row: Row) -> None:
        if not self.rows:
            print(f"\n{self.title}\n{self._line([column.heading for column in self.columns])}")
        self.rows.append(row)
        print(self._line([column.text(row) for column in self.columns]), flush=True)
        self._tell_watchers()

    def add_error(self, error: Exception) -> None:
        self.errors.append(str(error))
        print(f"FAILED: {error}", flush=True)
        self._tell_watchers()

    def _tell_watchers(self) -> None:
        for watcher in _watchers:
            watcher(self)

    def _line(self, cells: Sequence[str]) -> str:
        padded = (
            cell.rjust(max(len(column.heading), 8))
            if column.style
            else cell.ljust(len(column.heading))
            for column, cell in zip(self.columns, cells, strict=True)
        )
        return "  ".join(padded).rstrip()
