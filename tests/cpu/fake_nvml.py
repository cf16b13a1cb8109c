"""Drives the libnvidia-ml.so.1 that is built from fake_nvml.cpp.

nvml = FakeNvml(tmp_path, Gpu("GPU-aa", used=500 * MIB), Gpu("GPU-bb"))
subprocess.run([warplens, ...], env=nvml.environment())
nvml.calls()  # ["nvmlInit", ..., "nvmlDeviceGetMemoryInfo_v2 GPU-aa", ..., "nvmlShutdown"]

To show when it ran, a command can append a line of its own to $FAKE_NVML_LOG.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path

MIB = 1 << 20
NOT_AVAILABLE = (1 << 64) - 1
NOT_SUPPORTED, NO_PERMISSION, DRIVER_NOT_LOADED, GPU_IS_LOST = 3, 4, 9, 15


@dataclass
class Gpu:
    uuid: str
    used: int = 0
    reserved: int = 600 * MIB
    model: str = "H100"
    bus: int | None = None  # By default, its index.
    processes: list = field(default_factory=list)  # (pid, bytes), or (pid, bytes, "Graphics")
    instances: list | None = None  # Enables MIG. Each is a Gpu, or None for an empty slot.
    fails: dict = field(default_factory=dict)  # An error code by function, as the log names it.

    def lines(self, kind, index):
        bus = index if self.bus is None else self.bus
        has_mig = int(self.instances is not None)
        yield f"{kind} {self.uuid} {self.model} {bus} {self.used} {self.reserved} {has_mig}"
        for pid, size, *context in self.processes:
            yield f"process {context[0] if context else 'Compute'} {pid} {size}"
        yield from failure_lines(self.fails)
        for instance in self.instances or []:
            yield from instance.lines("instance", index) if instance else ["empty_slot"]


def failure_lines(fails):
    return [f"fail {function} {code}" for function, code in fails.items()]


class FakeNvml:
    def __init__(self, folder, *gpus, fails=None, old_driver=False):
        self.state, self.log = folder / "nvml.state", folder / "nvml.log"
        name = "fake_nvml_old" if old_driver else "fake_nvml"
        self.library_folder = Path(os.environ["WARPLENS_BUILD_DIR"]) / "tests" / name
        assert (self.library_folder / "libnvidia-ml.so.1").exists(), f"build the target {name}"
        self.log.write_text("")
        self.set(*gpus, fails=fails)

    def set(self, *gpus, fails=None):
        """Takes effect at the next nvmlInit."""
        lines = failure_lines(fails or {})
        for index, gpu in enumerate(gpus):
            lines += gpu.lines("gpu", index)
        self.state.write_text("\n".join(lines) + "\n")

    def environment(self, **more):
        """This process's, without its choice of GPUs."""
        chosen = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")
        return {name: value for name, value in os.environ.items() if name not in chosen} | {
            "LD_LIBRARY_PATH": str(self.library_folder),
            "FAKE_NVML_STATE": str(self.state),
            "FAKE_NVML_LOG": str(self.log),
            **more,
        }

    def calls(self):
        return self.log.read_text().splitlines()
