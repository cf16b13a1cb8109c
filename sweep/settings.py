"""How the workers are started."""

import os
from dataclasses import dataclass
from pathlib import Path

from bench import product
from bench.process import Command

NATIVE, TRACE, CHECK = "native", "trace", "check"


class Files:
    """What one worker writes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.traces = folder / "traces"
        self.report = folder / "report.json"
        self.log = folder / "output.log"
        self.arrays = folder / "arrays.pickle"


@dataclass(frozen=True)
class Settings:
    ways: tuple[str, ...]  # NATIVE comes first.
    modes: str
    ctas: str
    threads: int
    case_limit_s: float
    device: str
    keeps_evidence: bool
    caches: Path

    def launcher(self, way: str, files: Files) -> Command:
        if way == NATIVE:
            return []
        options: list[str | int | Path] = ["--threads", self.threads]
        if way == TRACE:
            options += ["-i", self.modes, "--trace-format", "wlt", "-o", files.traces]
            options += ["--mirror-log", "off", "--cpu-callstack", "0", "--zstd-level", "1"]
            options += ["--trace-size-limit-mb", "32"]
            options += [] if self.keeps_evidence else ["--no-dump-cubin"]
            options += [] if self.ctas == "all" else ["--ctas", self.ctas]
        else:
            options += ["--memory", "all", "--memory-limit-mb", "2048", "-o", files.report]
            options += ["--save-traces", files.traces] if self.keeps_evidence else []
        return [product.WARPLENS, way, *options, "--"]

    def environment(self, temporary: Path) -> dict[str, str]:
        """What one way compiles, the others reuse. Nothing picks a kernel by timing it."""
        caches = {
            "WARPLENS_CACHE_DIR": "warplens",
            "CUDA_CACHE_PATH": "driver",
            "PYTORCH_KERNEL_CACHE_PATH": "jiterator",
            "TORCHINDUCTOR_CACHE_DIR": "inductor",
            "TRITON_CACHE_DIR": "triton",
            "CUPY_CACHE_DIR": "cupy",
            "JAX_COMPILATION_CACHE_DIR": "xla",
        }
        for name in caches.values():
            (self.caches / name).mkdir(parents=True, exist_ok=True)
        search_path = [str(product.ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
        return {variable: str(self.caches / name) for variable, name in caches.items()} | {
            "PYTHONPATH": os.pathsep.join(search_path),
            "PYTHONHASHSEED": "0",
            "PYTHONWARNINGS": "ignore",
            "TMPDIR": str(temporary),
            "SWEEP_DEVICE": self.device,
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "MKL_NUM_THREADS": "1",
            "HF_HUB_OFFLINE": "1",
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
            "TORCHINDUCTOR_DETERMINISTIC": "1",
            "JAX_PLATFORMS": self.device,
            "JAX_ENABLE_X64": "1",
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
            "XLA_FLAGS": "--xla_gpu_autotune_level=0",
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
            "NUMBA_ENABLE_CUDASIM": str(int(self.device == "cpu")),
            "NCCL_SOCKET_IFNAME": "lo",
            "NCCL_IB_DISABLE": "1",
            "NCCL_NET_PLUGIN": "none",
            "NCCL_RAS_ENABLE": "0",
        }
