"""`pytest --warplens`. Every pytest run loads this, so without a flag or marker it does nothing."""

from __future__ import annotations

import pytest

import warplens


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("warplens", "checking GPU kernels for races and hangs")
    group.addoption(
        "--warplens", action="store_true", help="check the kernels that each test launches"
    )
    group.addoption(
        "--warplens-fast",
        action="store_true",
        help="as --warplens, but check only a sample of each test's launches and clusters",
    )
    group.addoption(
        "--warplens-marked",
        action="store_true",
        help="check only the tests marked warplens, and set up before any import can start CUDA",
    )
    group.addoption(
        "--warplens-option",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an option of warplens.check(), such as memory=shared or suppress=FILE; repeatable",
    )


def _set_up_if_asked(options: object) -> bool:
    flags = "warplens", "warplens_fast", "warplens_marked"
    if not any(getattr(options, flag, False) for flag in flags):
        return False
    try:
        warplens.init()
    except warplens.Error as error:
        raise pytest.UsageError(f"warplens: {error}") from error
    return True


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    _set_up_if_asked(early_config.known_args_namespace)


def _activate(config: pytest.Config) -> None:
    from warplens._pytest_checks import Checks

    if not config.pluginmanager.has_plugin("warplens-checks"):
        config.pluginmanager.register(Checks(config), "warplens-checks")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "warplens(enabled=True, **options): check this test's kernels, with the options of "
        "warplens.check(); warplens(False) exempts it",
    )
    if _set_up_if_asked(config.option):
        _activate(config)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if any(item.get_closest_marker("warplens") for item in items):
        _activate(config)
        config.pluginmanager.get_plugin("warplens-checks").set_up_for(items)  # type: ignore[union-attr]
    elif config.getoption("warplens_option") and not (
        config.getoption("warplens") or config.getoption("warplens_fast")
    ):
        message = "--warplens-option has no effect without --warplens or a marker"
        config.issue_config_time_warning(pytest.PytestConfigWarning(message), stacklevel=1)
