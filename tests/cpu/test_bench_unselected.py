"""The benchmark of unselected kernels: its arithmetic, and its baseline on a fake CUPTI."""

import os
import random
import sys
from pathlib import Path

import pytest

from bench import process, product, unselected
from bench.measurement import MeasurementError

BUILD = Path(os.environ["WARPLENS_BUILD_DIR"])

# Plays the driver: loads the injection library, and calls back once for each enabled callback.
LAUNCH = """
import ctypes, os
cupti = ctypes.CDLL(os.environ["WARPLENS_FAKE_CUPTI"])
enabled = []
on_enable = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_uint, ctypes.c_bool)(
    lambda domain, callback, on: enabled.append((domain, callback)))
hook = ctypes.c_void_p.in_dll(cupti, "fake_on_enable")
hook.value = ctypes.cast(on_enable, ctypes.c_void_p).value
ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection()
Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_uint, ctypes.c_void_p)
for domain, callback in enabled:
    Callback.in_dll(cupti, "fake_subscriber")(None, domain, callback, None)
"""


def test_interval_holds_the_true_cost_and_narrows_with_more_processes():
    chance = random.Random(1)
    pairs = [(chance.gauss(100, 3), chance.gauss(104, 3)) for _ in range(160)]
    (_, *few), (_, *many) = unselected.cost(pairs[:10]), unselected.cost(pairs)
    assert all(low < 4 < high for low, high in (few, many))
    assert many[1] - many[0] < 2 < few[1] - few[0]


def test_batches_are_pooled_and_compared_with_both_baselines(tmp_path, monkeypatch):
    batches = iter([[100, 104, 101] * 2, [100, 110, 105] * 2, [90, 110, 105, 120, 130, 125]])
    monkeypatch.setattr(
        unselected, "run_processes", lambda _: dict.fromkeys(unselected.LOOPS, next(batches))
    )
    native, traced, _, _, callback, _ = unselected.measure(tmp_path, 3).rows
    assert (native["iteration_us"], native["fastest_us"], native["slowest_us"]) == (100, 90, 120)
    assert traced["percent_over_native"] == pytest.approx(10)
    assert traced["percent_over_callback"] == pytest.approx(100 * 5 / 105)
    assert callback["setting"] == "empty callback"
    assert callback["percent_over_native"] == pytest.approx(5)


def test_the_empty_callback_counts_only_if_it_saw_launches(tmp_path, monkeypatch):
    def run_with(cupti):
        monkeypatch.setenv("WARPLENS_CUPTI", str(cupti))
        setting = unselected.EMPTY_CALLBACK
        finished = unselected.start(setting, [sys.executable, "-c", LAUNCH], tmp_path).finish()
        unselected.check_in_effect(setting, finished, tmp_path)
        return finished.output

    fake = BUILD / "tests/libfake_cupti.so"
    monkeypatch.setattr(product, "PROGRAMS", BUILD / "programs")
    monkeypatch.setenv("WARPLENS_FAKE_CUPTI", str(fake))
    assert "calls=4\n" in run_with(fake)
    with pytest.raises(MeasurementError, match=r"(?s)saw no launch.*no usable CUPTI"):
        run_with(tmp_path / "absent.so")


def test_a_tracer_that_wrote_no_log_gives_no_figure(tmp_path):
    finished = process.run(["true"])
    with pytest.raises(MeasurementError, match="wrote no log"):
        unselected.check_in_effect(unselected.TRACED, finished, tmp_path)
    (tmp_path / "main.log").touch()
    unselected.check_in_effect(unselected.TRACED, finished, tmp_path)
