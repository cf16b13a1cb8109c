from typing import Any


class Error(RuntimeError):
    """warplens could not do what was asked. The message gives the cause and the remedy."""


class CheckError(Error):
    """A region had findings, or launches that could not be checked. The message is the report."""

    def __init__(self, text: str, report: dict[str, Any] | None = None) -> None:
        super().__init__(text)
        self.report = report or {}


class IncompleteTraceError(Error):
    """A trace lacks records. All that it has were read before this was raised."""
