"""`pytest --warplens` on a user's tests, with the fake driver."""

import pytest

from tests.cpu.python_runs import Runs

SUITE = """
    gpu.start()  # As a skipif on torch.cuda.is_available() would.

    def test_racy(): gpu.launch("racy")
    def test_clean(): gpu.launch("clean")
    def test_no_kernel(): pass
    def test_native(): gpu.launch("unrewritable")

    @pytest.mark.warplens(False)
    def test_exempt(): gpu.launch("racy")

    @pytest.mark.warplens
    def test_marked(): gpu.launch("racy")

    @pytest.mark.warplens(kernel_filters="clean")
    def test_narrowed(): gpu.launch("racy"); gpu.launch("clean")
"""


@pytest.fixture
def runs(tmp_path):
    return Runs(tmp_path)


def failed(*names):
    return dict.fromkeys((f"test_{name}" for name in names), "FAILED")


@pytest.mark.parametrize("workers", ["0", "2"])
def test_exactly_the_racy_and_the_unchecked_fail(runs, workers):
    finished, outcomes = runs.pytest(SUITE, "--warplens", "-n", workers)
    assert outcomes == failed("racy", "native", "marked"), finished.describe(80)
    for text in ("two stores", "4 passed", "launches checked: 4; tests with none: 2 of 6"):
        assert text in finished.output
    assert list(runs.temporary.glob("warplens-*")) == []


def test_marked_only(runs):
    finished, outcomes = runs.pytest(SUITE, "--warplens-marked")
    assert outcomes == failed("marked"), finished.describe(80)


def test_marker_alone_works_unless_an_import_started_cuda(runs):
    finished, outcomes = runs.pytest(SUITE.replace("gpu.start()", ""))
    assert outcomes == failed("marked"), finished.describe(80)
    finished, outcomes = runs.pytest(SUITE)
    assert outcomes == {"test_marked": "ERROR", "test_narrowed": "ERROR"}, finished.describe(80)
    assert "--warplens-marked" in finished.output


def test_options_apply_to_every_test(runs):
    (runs.work / "known.txt").write_text("kernel=racy\n")
    options = ["--warplens-option=allow_unchecked=1", "--warplens-option=suppress=known.txt"]
    finished, _ = runs.pytest(SUITE, "--warplens", *options)
    assert "7 passed" in finished.output, finished.describe(80)


def test_inert_without_flag_or_marker(runs):
    suite = """
        def test_plain():
            gpu.launch("racy")
            gpu.synchronize()
            assert gpu.runs_with_probes() == 0
            with pytest.raises(warplens.Error, match="initialised before"):
                warplens.init()
    """
    finished, _ = runs.pytest(suite)
    assert finished.status == 0, finished.describe(80)
    assert "warplens" not in finished.output.split("collected")[1]


def test_fixtures_skips_and_failures_hide_no_race(runs):
    suite = """
        import unittest

        @pytest.fixture
        def racy_setup(): gpu.launch("racy")
        @pytest.fixture
        def broken_setup(racy_setup): pytest.skip()
        @pytest.fixture
        def racy_teardown():
            yield
            gpu.launch("racy")

        def test_setup(racy_setup): pass
        def test_skipped_setup(broken_setup): pass
        def test_teardown(racy_teardown): pass
        def test_skip(): gpu.launch("racy"); pytest.skip()
        def test_wrong(): gpu.launch("racy"); assert 1 == 2
        def test_subtests(subtests):
            for name in ("clean", "racy"):
                with subtests.test(): gpu.launch(name)

        @pytest.mark.xfail(strict=True)
        def test_known(): gpu.launch("racy")

        class TestOld(unittest.TestCase):
            def test_case(self): gpu.launch("racy")

        def test_last(): gpu.launch("clean")
    """
    finished, outcomes = runs.pytest(suite, "--warplens")
    assert outcomes == failed("setup", "skip", "wrong", "subtests") | {
        "test_skipped_setup": "ERROR",
        "test_teardown": "ERROR",
        "test_known": "XFAIL",
        "TestOld::test_case": "FAILED",
    }, finished.describe(200)
    assert "two stores" in finished.output.split("assert 1 == 2", 1)[1].split("____")[0]


HANGING = """
    def test_hangs(): gpu.launch("waiter"); gpu.synchronize()
    def test_after(): gpu.launch("clean")
"""


def test_hang_is_explained_past_the_capture(runs):
    finished, _ = runs.pytest(HANGING, "--warplens")
    assert finished.status != 0
    assert not finished.timed_out
    assert "test_user.py::test_hangs" in finished.output
    assert "nobody sets the flag" in finished.output


def test_under_xdist_a_hang_costs_one_test(runs):
    finished, outcomes = runs.pytest(HANGING, "--warplens", "-n", "1")
    assert outcomes == failed("hangs"), finished.describe(80)
    assert "nobody sets the flag" in finished.output
    assert "1 passed" in finished.output


def test_neither_a_unittest_skip_nor_a_mock_gets_in_the_way(runs):
    suite = """
    import os, signal, subprocess, unittest

    class Old(unittest.TestCase):
        def test_method(self): gpu.launch("racy"); self.skipTest("late")

    def test_raised(): gpu.launch("racy"); raise unittest.SkipTest("late")

    def test_mocks(monkeypatch):
        monkeypatch.setattr(os, "getpid", lambda: 1)
        monkeypatch.setattr(subprocess, "Popen", None)

    def test_sigchld(): signal.signal(signal.SIGCHLD, signal.SIG_IGN); gpu.launch("racy")
    """
    finished, _ = runs.pytest(suite, "--warplens")
    assert "3 failed, 1 passed" in finished.output, finished.describe(80)
    assert finished.output.count("two stores") >= 3


def test_a_repeated_option_is_refused(runs):
    options = [f"--warplens-option=kernel_filters={name}" for name in ("racy", "clean")]
    assert "repeats a name" in runs.pytest(SUITE, "--warplens", *options)[0].output
