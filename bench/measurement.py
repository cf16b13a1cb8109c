"""What the parts of the benchmark share: checked runs, and tables of results."""

from collections.abc import Sequence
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


@dataclass(frozen=True)
class Column:
    key: str
    heading: str
    style: str = ""  # A format specification; empty for text.


@dataclass
class Table:
    """Prints each row as it arrives, so that an interrupted run still tells something."""

    title: str
    columns: Sequence[Column]
    rows: list[Row] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def add(self, row: Row) -> None:
        if not self.rows:
            print(f"\n{self.title}\n{self._line([column.heading for column in self.columns])}")
        self.rows.append(row)
        cells = [
            "-" if row.get(column.key) is None else format(row[column.key], column.style)
            for column in self.columns
        ]
        print(self._line(cells), flush=True)

    def add_error(self, error: Exception) -> None:
        self.errors.append(str(error))
        print(f"FAILED: {error}", flush=True)

    def _line(self, cells: Sequence[str]) -> str:
        padded = (
            cell.rjust(max(len(column.heading), 8))
            if column.style
            else cell.ljust(len(column.heading))
            for column, cell in zip(self.columns, cells, strict=True)
        )
        return "  ".join(padded).rstrip()
