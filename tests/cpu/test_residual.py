"""`warplens residual`, with a fake NVML."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from tests.cpu.fake_nvml import (
    DRIVER_NOT_LOADED,
    GPU_IS_LOST,
    MIB,
    NO_PERMISSION,
    NOT_AVAILABLE,
    NOT_SUPPORTED,
    FakeNvml,
    Gpu,
)
from tests.cpu.test_schemas import RESIDUAL, ROOT

MEMORY = "nvmlDeviceGetMemoryInfo_v2"
PROCESSES = "nvmlDeviceGetComputeRunningProcesses"
NO_SUCH_PID = 5_000_000
LOGGED_COMMAND = ["--", "sh", "-c", 'echo command >>"$FAKE_NVML_LOG"; exit 7']


@pytest.fixture
def residual(tmp_path):
    """Runs it on some GPUs. The result also has its `report`, `devices` and NVML `calls`."""

    def run(gpus, *words, env=None, prefix=(), **nvml_options):
        nvml, output = FakeNvml(tmp_path, *gpus, **nvml_options), tmp_path / "residual.json"
        output.unlink(missing_ok=True)
        warplens = Path(os.environ["WARPLENS_BUILD_DIR"]) / "bin/warplens"
        result = subprocess.run(
            [*prefix, warplens, "residual", "--json", output, *words],
            env=nvml.environment(**env or {}),
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )
        result.calls = nvml.calls()
        if output.exists():
            result.report = json.loads(output.read_text())
            Draft202012Validator(RESIDUAL).validate(result.report)
            result.devices = result.report["devices"]
        assert not any(call.split()[0] == "nvmlDeviceGetMemoryInfo" for call in result.calls)
        return result

    return run


def column(result, key):
    return [device[key] for device in result.devices]


def is_silent(result):
    return (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_our_declarations_agree_with_nvidias_header():
    include = Path(sysconfig.get_path("purelib")) / "nvidia/cu13/include"
    source = ROOT / "tests/cpu/nvml_abi_check.cpp"
    flags = ["-std=c++20", "-fsyntax-only", "-I", include, "-I", ROOT / "src"]
    subprocess.run(["c++", *flags, source], check=True)


def test_memory_that_the_driver_reserves_is_not_residual(residual):
    result = residual([Gpu("GPU-a", used=MIB, reserved=600 * MIB)])
    assert is_silent(result)
    assert column(result, "status") == ["clean"]


@pytest.mark.parametrize(
    ("used", "words", "status"),
    [
        (100 * MIB, [], "clean"),
        (100 * MIB + 1, [], "residual"),
        (0, ["--threshold-mib", "0"], "clean"),
        (1, ["--threshold-mib", "0"], "residual"),
        (500 * MIB, ["--threshold-mib", "500"], "clean"),
        (500 * MIB, ["--threshold-mib", str(1 << 44)], "clean"),
    ],
)
def test_only_more_than_the_threshold_is_residual(residual, used, words, status):
    result = residual([Gpu("GPU-a", used=used)], *words)
    assert column(result, "status") == [status]
    assert (result.returncode, bool(result.stderr)) == (0, status == "residual")


def test_the_warnings_and_the_stored_report(residual):
    owners = [(NO_SUCH_PID, 480 * MIB), (NO_SUCH_PID + 1, NOT_AVAILABLE)]
    result = residual(
        [
            Gpu("GPU-a"),
            Gpu("GPU-b", used=500 * MIB, processes=owners),
            Gpu("GPU-c", used=100 * MIB + 1),
            Gpu("GPU-d", fails={MEMORY: GPU_IS_LOST}),
        ]
    )
    assert result.stderr.splitlines() == [
        "Warning: GPU 1 (GPU-b) already has 500 MiB in use, above the threshold of 100 MiB: "
        "PID 5000000 holds 480 MiB, PID 5000001 holds an unknown amount",
        "Warning: GPU 2 (GPU-c) already has 101 MiB in use, above the threshold of 100 MiB: "
        "owner not visible",
    ]
    assert result.report == json.loads((ROOT / "src/host/testdata/residual-v1.json").read_text())


def test_the_check_is_over_before_the_command_starts(residual):
    result = residual([Gpu("GPU-a", used=500 * MIB)], *LOGGED_COMMAND)
    assert result.returncode == 7
    assert result.calls[0] == "nvmlInit"
    assert f"{MEMORY} GPU-a" in result.calls
    assert result.calls[-2:] == ["nvmlShutdown", "command"]
    assert result.calls.count("nvmlInit") == result.calls.count("nvmlShutdown") == 1


def test_cuda_is_never_loaded(residual):
    loaded = residual([Gpu("GPU-a")], env={"LD_DEBUG": "files"}).stderr
    assert "libnvidia-ml.so.1" in loaded
    assert "libcuda" not in loaded


def test_strict_refuses_only_residual_memory(residual):
    busy = residual([Gpu("GPU-a"), Gpu("GPU-b", used=500 * MIB)], "--strict", *LOGGED_COMMAND)
    assert (busy.returncode, "command" in busy.calls) == (1, False)
    assert column(busy, "status") == ["clean", "residual"]
    assert residual([Gpu("GPU-b", used=500 * MIB)], "--strict").returncode == 1
    gpus = [Gpu("GPU-a"), Gpu("GPU-b", fails={MEMORY: GPU_IS_LOST})]
    assert residual(gpus, "--strict", *LOGGED_COMMAND).returncode == 7


def test_the_command_keeps_its_words_and_its_end(residual):
    words = ["--strict", "a b", "", "$HOME", "--"]
    assert residual([], "--", "printf", "%s|", *words).stdout == "|".join(words) + "|"
    assert residual([], "--", "sh", "-c", "kill -TERM $$").returncode == -15
    assert residual([], "--", "/no/such/program").returncode == 127


def test_a_library_that_does_not_load_is_passed_over(residual, tmp_path):
    (tmp_path / "libnvidia-ml.so.1").write_text("not a library")
    env = {"LD_LIBRARY_PATH": str(tmp_path)}
    result = residual([], "--strict", env=env)
    assert is_silent(result)
    assert result.report["reason"].startswith("cannot load NVML")
    verbose = residual([], "--verbose", *LOGGED_COMMAND, env=env)
    assert verbose.returncode == 7
    assert "skipped: cannot load NVML" in verbose.stderr


@pytest.mark.parametrize(
    ("function", "calls"),
    [
        ("nvmlInit", ["nvmlInit"]),
        ("nvmlDeviceGetCount", ["nvmlInit", "nvmlDeviceGetCount", "nvmlShutdown"]),
    ],
)
def test_only_a_successful_init_is_shut_down(residual, function, calls):
    gpus = [Gpu("GPU-a", used=500 * MIB)]
    result = residual(gpus, *LOGGED_COMMAND, fails={function: DRIVER_NOT_LOADED})
    assert (result.returncode, result.stderr, result.devices) == (7, "", [])
    assert "Driver Not Loaded" in result.report["reason"]
    assert result.calls == [*calls, "command"]


@pytest.mark.parametrize("code", [NO_PERMISSION, GPU_IS_LOST, 999])
@pytest.mark.parametrize(
    "function", ["nvmlDeviceGetHandleByIndex", "nvmlDeviceGetUUID", "nvmlDeviceGetMigMode", MEMORY]
)
def test_a_failing_device_is_skipped_and_the_next_is_checked(residual, function, code):
    failing = Gpu("GPU-a", used=500 * MIB, processes=[(1, 500 * MIB)], fails={function: code})
    result = residual([failing, Gpu("GPU-b", used=500 * MIB)])
    assert column(result, "status") == ["skipped", "residual"]
    assert column(result, "used_bytes") == [None, 500 * MIB]
    assert function in result.devices[0]["reason"]
    assert f"error {code}" in result.devices[0]["reason"]
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize("lack", ["old driver", NOT_SUPPORTED, 13, 25])
@pytest.mark.parametrize(
    ("sizes", "status", "used"),
    [
        ([60 * MIB, NOT_AVAILABLE, 50 * MIB], "residual", 110 * MIB),
        ([60 * MIB], "clean", 60 * MIB),
        ([NOT_AVAILABLE], "skipped", None),
        ([], "skipped", None),
    ],
)
def test_without_version_2_the_processes_are_summed(residual, lack, sizes, status, used):
    fails = {} if lack == "old driver" else {MEMORY: lack}
    gpu = Gpu("GPU-a", used=900 * MIB, processes=list(enumerate(sizes, NO_SUCH_PID)), fails=fails)
    (device,) = residual([gpu], old_driver=lack == "old driver").devices
    assert (device["status"], device["used_bytes"], device["reserved_bytes"]) == (
        status,
        used,
        None,
    )
    assert "no figure" in device["reason"]


def test_an_integrated_gpu_is_skipped(residual):
    unsupported = ["nvmlDeviceGetPciInfo", "nvmlDeviceGetMigMode", MEMORY, PROCESSES]
    gpu = Gpu("GPU-a", fails=dict.fromkeys(unsupported, NOT_SUPPORTED))
    result = residual([gpu], env={"CUDA_VISIBLE_DEVICES": "0"})
    assert is_silent(result)
    assert (column(result, "status"), result.report["ambiguous_mapping"]) == (["skipped"], False)


def test_a_failing_process_list_leaves_the_verdict(residual):
    result = residual([Gpu("GPU-a", used=500 * MIB, fails={PROCESSES: NO_PERMISSION})])
    assert (column(result, "status"), column(result, "processes")) == (["residual"], [None])
    assert "owner not visible" in result.stderr


def test_each_process_of_each_kind_counts_once(residual):
    many = [(pid, MIB) for pid in range(NO_SUCH_PID, NO_SUCH_PID + 300)]
    others = [(NO_SUCH_PID, MIB, "Graphics"), (7, MIB, "Graphics"), (8, MIB, "MPSCompute")]
    result = residual([Gpu("GPU-a", processes=many + others, fails={MEMORY: NOT_SUPPORTED})])
    assert column(result, "used_bytes") == [302 * MIB]


def test_owners_are_named_on_the_host_and_left_alone(residual):
    rename = "open('/proc/self/comm', 'w').write('a\"\\x1b[2J'); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", rename], **pipes) as owner:
        owner.stdout.readline()
        result = residual([Gpu("GPU-a", used=500 * MIB, processes=[(owner.pid, MIB)])], "--strict")
        owner.communicate(b"\n")
    assert owner.returncode == 0
    on_host = Path("/proc/self/ns/pid").stat().st_ino == 0xEFFFFFFC
    assert result.devices[0]["processes"][0]["name"] == ('a"?[2J' if on_host else None)


def test_owners_are_not_named_in_a_container(residual):
    unshare = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*unshare, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this user cannot make a PID namespace")
    result = residual([Gpu("GPU-a", used=500 * MIB, processes=[(1, MIB)])], prefix=unshare)
    assert result.stderr.endswith(": PID 1 holds 1 MiB\n")


# NVML's order is not that of the bus.
ALIKE = [Gpu("GPU-aa1", bus=9), Gpu("GPU-aa2", bus=3), Gpu("GPU-b", bus=5)]
MIXED = [*ALIKE[:2], Gpu("GPU-b", bus=5, model="T4")]


@pytest.mark.parametrize(
    ("visible", "indices"),
    [
        (None, [0, 1, 2]),
        ("", []),
        ("0", [1]),
        ("2, 1", [0, 2]),
        ("0,0", [1]),
        ("-1", []),
        ("0,-1,1", [1]),
        ("0,3,1", [1]),
        ("0,,1", [1]),
        ("none", []),
        ("GPU-b,GPU-aa1", [2, 0]),
        ("GPU-b,GPU-aa,GPU-aa1", [2]),
        ("GPU-", []),
        ("GPU-c,0", []),
    ],
)
def test_cuda_visible_devices_chooses(residual, visible, indices):
    result = residual(ALIKE, env={} if visible is None else {"CUDA_VISIBLE_DEVICES": visible})
    assert is_silent(result)
    assert (column(result, "index"), result.report["ambiguous_mapping"]) == (indices, False)
    assert (result.report["reason"] is None) == bool(indices)


@pytest.mark.parametrize(
    ("gpus", "visible", "order", "indices", "ambiguous"),
    [
        (MIXED, "0", "FASTEST_FIRST", [0, 1, 2], True),
        (MIXED, "0", "PCI_BUS_ID", [1], False),
        (MIXED, "GPU-b", "", [2], False),
        (MIXED, "5", "", [], False),
        ([ALIKE[0], Gpu("GPU-x", fails={"nvmlDeviceGetPciInfo": 999})], "0", "", [0, 1], True),
    ],
)
def test_integers_of_unknown_meaning_check_all(residual, gpus, visible, order, indices, ambiguous):
    result = residual(gpus, "-v", env={"CUDA_VISIBLE_DEVICES": visible, "CUDA_DEVICE_ORDER": order})
    assert (column(result, "index"), result.report["ambiguous_mapping"]) == (indices, ambiguous)
    assert ("ambiguous_mapping" in result.stderr) == ambiguous


def test_an_assignment_before_the_command_counts(residual):
    result = residual(ALIKE, "--", "CUDA_VISIBLE_DEVICES=GPU-b", "printenv", "CUDA_VISIBLE_DEVICES")
    assert (column(result, "index"), result.stdout) == ([2], "GPU-b\n")


def test_device_options_use_nvmls_numbers_and_override_the_variable(residual):
    words = [f"--device={name}" for name in ("0", "9", "GPU-b", "GPU-aa", "GPU-aa1")]
    result = residual(ALIKE, *words, "--verbose", env={"CUDA_VISIBLE_DEVICES": ""})
    assert result.stderr.splitlines() == [
        "GPU 0 (GPU-aa1): clean, 0 MiB in use",
        "GPU: skipped: '9' does not name one device",
        "GPU 2 (GPU-b): clean, 0 MiB in use",
        "GPU: skipped: 'GPU-aa' does not name one device",
    ]


def test_mig_instances_are_checked_and_not_their_parent(residual):
    hidden = Gpu("MIG-3", fails={"nvmlDeviceGetMigDeviceHandleByIndex": NO_PERMISSION})
    instances = [Gpu("MIG-1"), None, hidden, Gpu("MIG-2", used=500 * MIB)]
    gpus = [Gpu("GPU-a", instances=instances), Gpu("GPU-b", instances=[])]
    result = residual(gpus)
    assert column(result, "uuid") == ["MIG-1", None, "MIG-2", "GPU-b"]
    assert column(result, "status") == ["clean", "skipped", "residual", "skipped"]
    assert f"{MEMORY} GPU-a" not in result.calls
    assert column(residual(gpus, "--device", "GPU-a"), "uuid") == ["MIG-1", None, "MIG-2"]
    assert column(residual(gpus, env={"CUDA_VISIBLE_DEVICES": "MIG-2"}), "uuid") == ["MIG-2"]


@pytest.mark.parametrize(
    "words",
    [
        ["--threshold-mib", "-1"],
        ["--threshold-mib", "1.5"],
        ["--threshold-mib", "9" * 30],
        ["--device", "first"],
        ["--device", "0,1"],
        ["--device", ""],
        ["--json", ""],
        ["--no-such-option"],
        ["stray"],
    ],
)
def test_bad_usage_runs_nothing(residual, words):
    result = residual([Gpu("GPU-a")], *words, *LOGGED_COMMAND)
    assert (result.returncode, result.calls) == (2, [])
    assert result.stderr.startswith("Error: ")


def test_a_report_that_cannot_be_saved_does_not_stop_the_command(residual, tmp_path):
    result = residual([Gpu("GPU-a")], "--json", tmp_path, *LOGGED_COMMAND)
    assert (result.returncode, "cannot write" in result.stderr) == (7, True)
    assert residual([Gpu("GPU-a")], "--json", tmp_path).returncode == 2


def test_the_report_can_go_to_stdout(residual):
    assert json.loads(residual([Gpu("GPU-a")], "--json", "-").stdout)["devices"][0]["index"] == 0
