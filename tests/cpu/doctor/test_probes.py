"""The checks that need a GPU, against a fake driver and a fake CUPTI."""

import ctypes
import subprocess

import pytest

from tests.cpu.doctor.layouts import WARPLENS, Doctor, environment, of_our_build
from tests.cpu.fake_nvml import FakeNvml, Gpu


@pytest.fixture
def examine(tmp_path, fakes):
    driver = fakes.driver(tmp_path / "driver")
    (tmp_path / "tmp").mkdir()

    def run(major=13, **variables):
        cupti = fakes.installation(tmp_path / f"cuda{major}", major)
        doctor = Doctor(
            "--cupti", cupti, LD_LIBRARY_PATH=driver, TMPDIR=tmp_path / "tmp", **variables
        )
        assert list((tmp_path / "tmp").iterdir()) == []
        return doctor

    return run


def test_a_healthy_machine_passes_whatever_the_users_settings(examine):
    doctor = examine(KERNEL_FILTERS="another_kernel")
    assert doctor.failed == []
    for name in ("no-driver", "driver-too-old", "subscriber-conflict", "probe-failed", "trace"):
        assert doctor.status(name) == "ok"
    assert "libcuda.so.580.65.06" in doctor.words("no-driver")
    assert doctor.checks["unsupported-device"]["evidence"] == "Fake 0 (sm_90)"


def test_nvml(tmp_path, fakes):
    driver = fakes.driver(tmp_path / "driver")
    nvml = FakeNvml(tmp_path, Gpu("GPU-aa"), Gpu("GPU-bb"))
    variables = {name: value for name, value in nvml.environment().items() if "FAKE_" in name}
    variables["LD_LIBRARY_PATH"] = f"{driver}:{nvml.library_folder}"
    cupti = fakes.installation(tmp_path)
    assert Doctor("--cupti", cupti, **variables).checks["nvml"]["evidence"].endswith(": 2")
    nvml.set(fails={"nvmlInit": 9})
    doctor = Doctor("--cupti", cupti, **variables)
    assert (doctor.status("nvml"), doctor.failed) == ("warn", [])


def has_driver():
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


@pytest.mark.skipif(has_driver(), reason="there is a driver")
def test_no_driver_at_all_calls_no_cupti_function(tmp_path, fakes):
    doctor = Doctor("--cupti", fakes.installation(tmp_path), FAKE_LOG=tmp_path / "log")
    assert doctor.failed == ["no-driver"]
    assert "install the NVIDIA driver" in doctor.words("no-driver")
    assert set((tmp_path / "log").read_text().split()) == {"load"}


@pytest.mark.parametrize(
    ("variables", "problem", "words"),
    [
        ({"FAKE_cuInit": 34}, "no-driver", "drop the `stubs` folder"),
        ({"FAKE_cuInit": 100, "CUDA_VISIBLE_DEVICES": ""}, "no-driver", "DEVICES is ''"),
        ({"FAKE_cuInit": 803}, "no-driver", "reboot"),
        ({"FAKE_GPUS": 0}, "no-driver", "grant this process a GPU"),
        ({"FAKE_CUDA": 12080}, "driver-too-old", "CUPTI 13 needs driver 580"),
        ({"FAKE_CUDA": 11080, "major": 12}, "driver-too-old", "CUPTI 12 needs driver 525"),
        ({"FAKE_CUDA": 12020, "major": 12}, "driver-too-old", "warplens needs driver 550"),
        ({"FAKE_CUDA": 12040, "major": 12, "FAKE_cuptiSubscribe": 15}, "driver-too-old", "12.8"),
        ({"FAKE_cuptiSubscribe": 15}, "probe-failed", "error 15"),
        ({"FAKE_cuptiSubscribe": 39}, "subscriber-conflict", "(CUPTI for Kineto)"),
        ({"FAKE_cuptiSubscribe": 39, "major": 12}, "subscriber-conflict", "a time; run without"),
        ({"FAKE_cuptiSubscribe": 2}, "unsupported-device", "try a newer CUPTI"),
        ({"FAKE_cuptiSubscribe": 33}, "unsupported-device", "virtual GPU"),
        ({"FAKE_cuptiSubscribe": 40}, "unsupported-device", "virtual GPU"),
        ({"FAKE_cuptiSubscribe": 41}, "unsupported-device", "confidential computing"),
        ({"FAKE_cuptiSubscribe": 42}, "unsupported-device", "mining card"),
        ({"FAKE_cuptiSubscribe": 43}, "unsupported-device", "MIG"),
        ({"FAKE_cuptiSubscribe": 44}, "unsupported-device", "SLI"),
        ({"FAKE_cuptiSubscribe": 45}, "unsupported-device", "WSL"),
        ({"FAKE_SM": 75}, "unsupported-device", "sm_75 code cannot be rewritten"),
        ({"FAKE_cuptiGetVersion": "crash"}, "probe-failed", "fault) in cuptiGetVersion"),
        ({"FAKE_cuptiSubscribe": "hang"}, "probe-failed", "timed out after 10 s in cuptiSubscribe"),
        ({"FAKE_FAULT": "crash"}, "probe-failed", "signal 7 (Bus error) in cuInit"),
    ],
)
def test_a_fault_fails_one_check_and_skips_the_trace(variables, problem, words, examine):
    doctor = examine(**variables)
    assert doctor.failed == [problem]
    assert words in doctor.words(problem)
    assert doctor.checks["trace"]["evidence"] == f"because of {problem}"


@pytest.mark.parametrize(
    ("variables", "check", "words"),
    [
        ({"FAKE_cuptiProfilerInitialize": 35}, "counters", "ERR_NVGPUCTRPERM"),
        ({"FAKE_cuptiProfilerInitialize": 26}, "counters", "pause DCGM"),
        ({"FAKE_cuptiProfilerInitialize": "crash"}, "counters", "tracing needs no counters"),
        ({"FAKE_UNKNOWN_DEVICE": 1}, "unsupported-device", "try a newer CUPTI"),
        ({"FAKE_SM": 75, "FAKE_GPUS": 2}, "unsupported-device", "Fake 0 (sm_75), Fake 1 (sm_90)"),
    ],
)
def test_a_warning_leaves_the_trace_to_run(variables, check, words, examine):
    doctor = examine(**variables)
    assert (doctor.status(check), doctor.status("trace"), doctor.failed) == ("warn", "ok", [])
    assert words in doctor.words(check)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("busy", "cuDevicePrimaryCtxRetain gave error 46"),
        ("result", "thread 127 wrote 0x0"),
        ("value", "a store that the kernel did not make"),
        ("address", "a store that the kernel did not make"),
        ("repeated", "a store that the kernel did not make"),
        ("lost", "96 of 128 threads"),
        ("incomplete", "the disk is full"),
    ],
)
def test_the_traced_kernel_is_verified(fault, words, examine):
    doctor = examine(FAKE_FAULT=fault)
    assert doctor.failed == ["trace"]
    assert words in doctor.words("trace")


def test_a_tracer_that_sees_no_launch_fails_the_trace(examine):
    doctor = examine(FAKE_INJECT=1)
    assert doctor.failed == ["trace"]
    assert "no trace was written" in doctor.words("trace")


def test_the_built_in_kernel_compiles_and_can_be_rewritten(examine, tmp_path):
    ptx, cubin = tmp_path / "kernel.ptx", tmp_path / "kernel.cubin"
    examine(FAKE_PTX_COPY=ptx)
    nvcc = of_our_build("WARPLENS_NVCC")
    subprocess.run([nvcc, "-arch=sm_90", "-cubin", ptx, "-o", cubin], check=True)
    rewritten = tmp_path / "rewritten.cubin"
    words = ["instrument", cubin, "-i", "mem_value_trace", "-o", rewritten]
    subprocess.run([WARPLENS, *words], check=True)
    assert rewritten.stat().st_size > cubin.stat().st_size


def start_runtime(folder, **variables):
    """What the real runtime prints and logs when a program calls the fake cuInit."""
    program = "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)"
    result = subprocess.run(
        [WARPLENS, "trace", "-o", folder, "--", "python3", "-c", program],
        env=environment(FAKE_INJECT=1, **variables),
        capture_output=True,
        text=True,
        timeout=60,
        check=True,
    )
    return result.stderr + "".join(log.read_text() for log in folder.glob("*.log"))


@pytest.mark.parametrize(
    ("release", "cuda", "defines", "major"),
    [
        ("580.65.06", 13000, [], 13),
        ("570.86.15", 12080, [], 12),
        ("580.65.06", 13000, ["REFUSAL=15"], 12),
    ],
)
def test_doctor_and_runtime_choose_the_same_copy(release, cuda, defines, major, tmp_path, fakes):
    copies = {
        12: fakes.installation(tmp_path / "a", 12),
        13: fakes.installation(tmp_path / "b", 13, *defines),
    }
    folders = [fakes.driver(tmp_path / "driver", release), *(c.parent for c in copies.values())]
    variables = {"LD_LIBRARY_PATH": ":".join(map(str, folders)), "FAKE_CUDA": cuda}
    doctor = Doctor(**variables)
    assert doctor.failed == []
    assert (doctor.used == [copies[13]]) == (major == 13)
    assert f"subscribed to {doctor.used[0]};" in start_runtime(tmp_path / "out", **variables)


def test_doctor_and_runtime_word_a_conflict_alike(examine, tmp_path):
    words = examine(FAKE_cuptiSubscribe=39).words("subscriber-conflict")
    assert words in start_runtime(
        tmp_path / "out",
        FAKE_cuptiSubscribe=39,
        LD_LIBRARY_PATH=tmp_path / "driver",
        WARPLENS_CUPTI=tmp_path / "cuda13/lib/libcupti.so.13",
    )
