"""The check for residual memory before each trial of a campaign, with a fake NVML."""

import pytest
from jsonschema import Draft202012Validator

from tests.cpu.campaigns import PROGRAM, Campaigns
from tests.cpu.fake_nvml import DRIVER_NOT_LOADED, MIB, FakeNvml, Gpu
from tests.cpu.test_schemas import RESIDUAL

MEMORY = "nvmlDeviceGetMemoryInfo_v2"
LOG_TRIAL = 'echo trial >>"$FAKE_NVML_LOG"; false'


@pytest.fixture
def stress(tmp_path):
    return Campaigns("stress", tmp_path)


def run(stress, nvml, trials, *flags, script=LOG_TRIAL, status=0, **env):
    ladder = ("--delay-ladder-ns", "1", "--attempts-per-delay", str(trials))
    words = (*ladder, *flags, "--", PROGRAM, script)
    return stress.run(*words, status=status, **nvml.environment(**env))


def statuses(stress):
    reports = [trial["residual"] for trial in stress.report()["trials"]]
    for report in reports:
        Draft202012Validator(RESIDUAL).validate(report)
    return [{gpu["uuid"]: gpu["status"] for gpu in report["devices"]} for report in reports]


def test_each_trial_follows_a_check_of_its_own_gpu(stress, tmp_path):
    nvml = FakeNvml(tmp_path, Gpu("GPU-a", used=500 * MIB), Gpu("GPU-b"))
    assert "Warning" not in run(stress, nvml, 3, "--gpus", "1")
    events = [call for call in nvml.calls() if call.startswith((MEMORY, "nvmlShutdown", "trial"))]
    assert events == [f"{MEMORY} GPU-b", "nvmlShutdown", "trial"] * 3
    assert statuses(stress) == [{"GPU-b": "clean"}] * 3


def test_memory_that_a_trial_leaves_is_seen_before_the_next_and_warned_of_once(stress, tmp_path):
    nvml = FakeNvml(tmp_path, Gpu("GPU-a", used=500 * MIB))
    nvml.state.rename(tmp_path / "leaked")
    nvml.set(Gpu("GPU-a"))
    output = run(stress, nvml, 3, script='cp leaked "$FAKE_NVML_STATE"; false')
    assert output.count("already has 500 MiB in use") == 1
    assert [report["GPU-a"] for report in statuses(stress)] == ["clean", "residual", "residual"]


def test_a_sibling_on_the_same_gpu_is_not_residual(stress, tmp_path):
    nvml = FakeNvml(tmp_path, Gpu("GPU-a", used=500 * MIB), Gpu("GPU-b", used=700 * MIB))
    run(stress, nvml, 3, "--gpus", "0,GPU-a,1")
    assert statuses(stress) == [{"GPU-a": "residual"}, {"GPU-a": "skipped"}, {"GPU-b": "residual"}]


def test_the_commands_own_choice_of_gpu_is_checked(stress, tmp_path):
    nvml = FakeNvml(tmp_path, Gpu("GPU-a"), Gpu("GPU-b"))
    env = nvml.environment(CUDA_VISIBLE_DEVICES="0")
    stress.run("--", "CUDA_VISIBLE_DEVICES=1", PROGRAM, "true", **env)
    assert statuses(stress) == [{"GPU-b": "clean"}]


def test_all_gpus_include_mig_instances(stress, tmp_path):
    nvml = FakeNvml(tmp_path, Gpu("GPU-a"), Gpu("GPU-b", instances=[Gpu("MIG-x"), Gpu("MIG-y")]))
    run(stress, nvml, 3, "--gpus", "all")
    assert [trial["place"] for trial in stress.report()["trials"]] == ["GPU-a", "MIG-x", "MIG-y"]


def test_the_campaign_goes_on_when_nvml_fails(stress, tmp_path):
    nvml = FakeNvml(tmp_path, Gpu("GPU-a"), fails={"nvmlInit": DRIVER_NOT_LOADED})
    assert "Warning" not in run(stress, nvml, 2)
    assert statuses(stress) == [{}, {}]
    assert "name the GPUs" in run(stress, nvml, 2, "--gpus", "all", status=2)
