"""Puts a region around each checked test, with its set-up, and another around its teardown."""

import contextlib
import os
import unittest
from collections import Counter
from collections.abc import Generator
from typing import Any

import pytest

import warplens

_TOO_EARLY = "run pytest with --warplens-marked, which sets warplens up before any import"
_SWITCHES = {"1": True, "true": True, "0": False, "false": False}


def _parse(option: str) -> tuple[str, Any]:
    name, equals, value = option.partition("=")
    name = name.replace("-", "_")
    if not equals:
        raise pytest.UsageError(f"--warplens-option takes NAME=VALUE, not '{option}'")
    if not name.startswith("allow_"):
        return name, value
    if value.lower() not in _SWITCHES:
        raise pytest.UsageError(f"--warplens-option {name} takes 0 or 1, not '{value}'")
    return name, _SWITCHES[value.lower()]


def _is_under_check() -> bool:
    """`warplens check -- pytest` covers every test, and gives the verdict itself."""
    return bool(os.environ.get("WARPLENS_RESULTS_DIR") and os.environ.get("CUDA_INJECTION64_PATH"))


def _is_skip(error: BaseException) -> bool:
    return isinstance(error, pytest.skip.Exception | unittest.SkipTest)


class Checks:
    def __init__(self, config: pytest.Config) -> None:
        is_fast: bool = config.getoption("warplens_fast")
        self._checks_all: bool = config.getoption("warplens") or is_fast
        given = config.getoption("warplens_option")
        self._defaults = dict(map(_parse, given))
        if len(self._defaults) < len(given):
            raise pytest.UsageError("--warplens-option repeats a name; give its values as a,b")
        if is_fast:
            self._defaults.setdefault("fast", True)
        self._root = config.invocation_params.dir
        # Nothing is being captured now. A hang ends the process, and what was captured with it.
        self._stderr = os.dup(2)
        self._region: warplens.Check | None = None
        self._checks_teardown = False
        self._launches = 0  # Not yet in a report.
        self._launches_by_test: dict[str, int] = {}
        self._skipped: Counter[str] = Counter()  # Launches by reason, not yet in a report.
        self._all_skipped: Counter[str] = Counter()

    def _options_of(self, item: pytest.Item) -> dict[str, Any] | None:
        """None for a test that is not checked. The nearest marker has the last word."""
        if _is_under_check():
            return None
        options = {"enabled": self._checks_all, "allow_no_kernel": True, **self._defaults}
        for marker in reversed(list(item.iter_markers("warplens"))):
            options |= {"enabled": marker.args[0] if marker.args else True, **marker.kwargs}
        return options if options.pop("enabled") else None

    def set_up_for(self, items: list[pytest.Item]) -> None:
        """An unmarked test may start CUDA. If it is too late already, each marked test says so."""
        if any(self._options_of(item) is not None for item in items):
            with contextlib.suppress(warplens.Error):
                warplens.init()

    def _begin(self, item: pytest.Item, options: dict[str, Any]) -> None:
        suppress = options.pop("suppress", None)
        allow_unchecked = options.pop("allow_unchecked", False)
        allow_no_kernel = options.pop("allow_no_kernel")
        region = warplens.Check(
            options,
            name=f"the test {item.nodeid} (@pytest.mark.warplens(False) exempts it)",
            raises=False,
            allow_unchecked=allow_unchecked,
            allow_no_kernel=allow_no_kernel,
            suppress=self._root / suppress if suppress else None,
            message_fd=self._stderr,
        )
        self._region = region.__enter__()

    def _end(self, item: pytest.Item, when: str, outcome: Any) -> None:
        region, self._region = self._region, None
        if region is None:
            return
        # pytest keeps what a unittest.TestCase raised apart, and it outranks the outcome.
        kept = getattr(item, "_excinfo", None) or []
        error = kept[0].value if kept else outcome.excinfo[1] if outcome.excinfo else None
        try:
            region.__exit__(None, error, None)
            self._launches += region.report["summary"]["launches"]
            self._skipped.update({entry["reason"]: entry["count"] for entry in region.skipped})
            if region.status == 0:
                return
            text, passes = region.text, region.ok
        except warplens.Error as failure:
            text, passes = f"warplens: {failure}", False
        if passes or (error is not None and not _is_skip(error)):
            item.add_report_section(when, "warplens", text)
        else:
            kept[:] = [each for each in kept if not _is_skip(each.value)]
            outcome.force_exception(pytest.fail.Exception(text, pytrace=False))

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """Runs after the skip markers and before the fixtures."""
        self._checks_teardown = False
        options = self._options_of(item)
        if options is None:
            return
        try:
            self._begin(item, options)
        except warplens.Error as error:
            remedy = f"; or {_TOO_EARLY}" if "warplens.init()" in str(error) else ""
            raise pytest.fail.Exception(f"warplens: {error}{remedy}", pytrace=False) from None
        self._checks_teardown = True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, None]:
        outcome = yield
        self._end(item, "call", outcome)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, Any, None]:
        """After a failed set-up, the first region is still open."""
        refusal = None
        options = self._options_of(item)
        if options is not None and self._checks_teardown and self._region is None:
            try:
                self._begin(item, options | {"allow_no_kernel": True})
            except warplens.Error as error:
                refusal = pytest.fail.Exception(f"warplens: {error}", pytrace=False)
        self._checks_teardown = False
        outcome = yield
        self._end(item, "teardown", outcome)
        if refusal is not None and not outcome.excinfo:
            outcome.force_exception(refusal)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        outcome = yield
        if call.when == "teardown" and self._options_of(item) is not None:
            # Under xdist, a report's attributes are all that reaches the controller.
            outcome.get_result().warplens_launches, self._launches = self._launches, 0
            outcome.get_result().warplens_skipped = dict(self._skipped)
            self._skipped.clear()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "warplens_launches"):
            self._launches_by_test[report.nodeid] = report.warplens_launches
        self._all_skipped.update(getattr(report, "warplens_skipped", {}))

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        counts = self._launches_by_test.values()
        if counts:
            terminalreporter.write_line(
                f"warplens: launches checked: {sum(counts)}; "
                f"tests with none: {sum(count == 0 for count in counts)} of {len(counts)}"
                " (child processes are not checked)"
            )
        for reason, count in sorted(self._all_skipped.items()):
            launches = "1 launch" if count == 1 else f"{count} launches"
            terminalreporter.write_line(f"warplens: skipped: {reason} ({launches})")

    def pytest_unconfigure(self) -> None:
        if self._region is not None:
            with contextlib.suppress(warplens.Error):
                self._region.__exit__(None, KeyboardInterrupt(), None)
        os.close(self._stderr)
