"""The workloads of the race-checking parts, and the settings under which they run."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from bench import product
from bench.measurement import MeasurementError
from bench.process import Command


@dataclass(frozen=True)
class Workload:
    name: str
    template: str  # A program or script, and its arguments.
    size: int
    growth_sizes: tuple[int, int]  # About ten times the work apart. One of them is `size`.
    work_power: int  # The work is the size to this power.
    uses_shared_memory: bool = True
    slow_under_racecheck: bool = True

    @property
    def is_python(self) -> bool:
        return self.template.split()[0].endswith(".py")

    def words(self, steps: int) -> list[str]:
        program, *arguments = self.template.format(size=self.size, steps=steps).split()
        folder = product.WORKLOADS if self.is_python else product.PROGRAMS
        return [str(folder / program), *arguments]

    def command(self, steps: int) -> Command:
        return [product.PYTHON, *self.words(steps)] if self.is_python else self.words(steps)


_VECADD = "vecadd {size} 256 {steps}"
_SGEMM = "tiled_sgemm {size} {steps}"
_TRITON = "triton_matmul.py {size} {steps}"
_TINY_MODEL = "torch_transformer.py 128 {steps} --batch {size}"
_SMALL_MODEL = "torch_transformer.py 256 {steps} --model small --batch {size}"

WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload(
            "vecadd",
            _VECADD,
            10 << 20,
            (1 << 20, 10 << 20),
            1,
            uses_shared_memory=False,
            slow_under_racecheck=False,
        ),
        Workload("tiled_sgemm_192", _SGEMM, 192, (192, 416), 3, slow_under_racecheck=False),
        Workload("tiled_sgemm_1024", _SGEMM, 1024, (480, 1024), 3),
        Workload("triton_matmul", _TRITON, 2048, (960, 2048), 3, slow_under_racecheck=False),
        Workload(
            "torch_mix",
            "torch_mix.py {size} {steps}",
            256,
            (256, 2560),
            1,
            slow_under_racecheck=False,
        ),
        Workload("torch_transformer", _TINY_MODEL, 2, (2, 20), 1, slow_under_racecheck=False),
        Workload("gemm", "torch_gemm.py {size} {steps}", 4096, (1920, 4096), 3),
        Workload(
            "attention_forward", "torch_attention.py forward {size} {steps}", 2048, (640, 2048), 2
        ),
        Workload(
            "attention_backward", "torch_attention.py backward {size} {steps}", 2048, (640, 2048), 2
        ),
        Workload("training_step", _SMALL_MODEL, 8, (8, 80), 1),
    )
}
DEFAULT_WORKLOADS = [
    name for name in WORKLOADS if name not in ("tiled_sgemm_192", "torch_transformer")
]


@dataclass(frozen=True)
class Setting:
    name: str
    label: str
    arguments: tuple[str, ...] = ()  # Of warplens.
    cold: bool = False
    unsteady_steps: int = 1  # The first step also loads and rewrites kernels.

    @property
    def is_check(self) -> bool:
        return self.arguments[:1] == ("check",)

    def command(self, program: Command, output: Path) -> Command:
        """`output` is for the report of a check, or the folder of a trace."""
        if self.name == "racecheck":
            return [find_sanitizer(), "--tool", "racecheck", *program]
        if not self.arguments:
            return program
        return [product.WARPLENS, *self.arguments, "-o", output, "--", *program]


def _checks(name: str, *flags: str, unsteady_steps: int = 1) -> list[Setting]:
    arguments = ("check", *flags, "--format", "json")
    return [
        Setting(f"{name}_cold", f"check {name}, cold cache", arguments, True, unsteady_steps),
        Setting(name, f"check {name}, warm cache", arguments, False, unsteady_steps),
    ]


# In this order, because a cold run also fills the warm runs' cache, and --fast does so soonest.
SETTINGS = {
    setting.name: setting
    for setting in (
        Setting("native", "native"),
        *_checks("fast", "--fast", unsteady_steps=2),
        *_checks("shared", "--memory", "shared"),
        *_checks("all", "--memory", "all"),
        Setting("racecheck", "racecheck"),
    )
}
TRACE = Setting(
    "trace", "reg_trace in wlt, warm cache", ("trace", "-i", "reg_trace", "--trace-format", "wlt")
)


def find_sanitizer() -> str:
    search_path = f"{os.environ.get('PATH', '')}:/usr/local/cuda/bin"
    sanitizer = shutil.which("compute-sanitizer", path=search_path)
    if sanitizer is None:
        raise MeasurementError("compute-sanitizer is not on PATH or in /usr/local/cuda")
    return sanitizer
