"""`warplens doctor` with the real driver and CUPTI."""

import json
import os
import subprocess

from bench.product import WARPLENS


def doctor(**variables):
    result = subprocess.run(
        [WARPLENS, "doctor", "--json"],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    return result, {check["id"]: check for check in json.loads(result.stdout)["checks"]}


def test_a_working_machine_passes_and_its_kernel_is_traced(figures):
    result, checks = doctor()
    figures.add_text("doctor.json", result.stdout)
    assert result.returncode == 0, result.stdout
    for name in ("no-driver", "driver-too-old", "subscriber-conflict", "probe-failed", "trace"):
        assert checks[name]["status"] == "ok", result.stdout


def test_a_hidden_gpu_is_named():
    result, checks = doctor(CUDA_VISIBLE_DEVICES="")
    assert result.returncode == 1, result.stdout
    assert "CUDA_ERROR_NO_DEVICE" in checks["no-driver"]["evidence"]
    assert checks["trace"]["status"] == "skipped"
