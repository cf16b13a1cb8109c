"""CUTracer's figures on the same workloads, how to run it, and its way of compressing.

The times come from another run: commit eebb616 with default settings on NVBit 1.7.7.1, an H100
with driver 580 and 16 host cores, traces on ext4. One run for each; repeats differed by about 10%.
"""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROVENANCE = "CUTracer eebb616 on NVBit 1.7.7.1, H100, 16 cores, ext4; from another run"

# Milliseconds for one launch after the first.
LAUNCH_MS = {
    ("opcode_only", "ndjson"): {"vecadd": 645, "tiled_sgemm": 885, "triton_matmul": 649},
    ("reg_trace", "ndjson"): {"vecadd": 1985, "tiled_sgemm": 2811, "triton_matmul": 1804},
    ("reg_trace", "zstd"): {"vecadd": 7957, "tiled_sgemm": 9720, "triton_matmul": 4493},
    ("mem_addr_trace", "ndjson"): {"vecadd": 270, "tiled_sgemm": 775, "triton_matmul": 56},
    ("mem_value_trace", "ndjson"): {"vecadd": 273, "tiled_sgemm": 914, "triton_matmul": 52},
}

# The sizes of those launches, and their thousands of records per second.
SIZES = {"vecadd": 1 << 20, "tiled_sgemm": 192, "triton_matmul": 768}
THOUSAND_RECORDS_PER_S = {
    ("opcode_only", "ndjson"): {"vecadd": 965, "tiled_sgemm": 969, "triton_matmul": 858},
    ("reg_trace", "ndjson"): {"vecadd": 314, "tiled_sgemm": 305, "triton_matmul": 309},
    ("reg_trace", "zstd"): {"vecadd": 78, "tiled_sgemm": 88, "triton_matmul": 124},
    ("mem_addr_trace", "ndjson"): {"vecadd": 364, "tiled_sgemm": 430, "triton_matmul": 340},
    ("mem_value_trace", "ndjson"): {"vecadd": 360, "tiled_sgemm": 364, "triton_matmul": 363},
}

TORCH_MIX_MS = {"native": 730, "nothing selected": 2618, "reg_trace, cold cache": 7922}

ZSTD_LEVEL = 9
ZSTD_FRAME_BYTES = 1 << 20


def records(workload: str, mode: str) -> float:
    """Of one launch at the size in SIZES."""
    cell = (mode, "ndjson")
    return LAUNCH_MS[cell][workload] * THOUSAND_RECORDS_PER_S[cell][workload]


def environment(library: Path, mode: str, trace_format: str, folder: Path) -> dict[str, str]:
    return {
        "CUDA_INJECTION64_PATH": str(library.absolute()),
        "CUTRACER_INSTRUMENT": mode,
        "CUTRACER_TRACE_FORMAT": trace_format,
        "CUTRACER_OUTPUT_DIR": str(folder),
        # Its timer runs on after a kernel ends, and would kill a program that works on the host.
        "CUTRACER_NO_DATA_TIMEOUT_S": "0",
    }


def compressed_bytes(ndjson: Path) -> int:
    """The size of this text in CUTracer's zstd format: independent frames at level 9."""
    compress = ctypes.CDLL("libzstd.so.1").ZSTD_compress
    compress.argtypes = (ctypes.c_char_p, ctypes.c_size_t) * 2 + (ctypes.c_int,)
    compress.restype = ctypes.c_size_t

    with ndjson.open("rb") as file, ThreadPoolExecutor(os.cpu_count()) as pool:

        def frame_bytes(offset: int) -> int:
            text = os.pread(file.fileno(), ZSTD_FRAME_BYTES, offset)
            frame = ctypes.create_string_buffer(ZSTD_FRAME_BYTES + ZSTD_FRAME_BYTES // 8)
            return int(compress(frame, len(frame), text, len(text), ZSTD_LEVEL))

        return sum(pool.map(frame_bytes, range(0, ndjson.stat().st_size, ZSTD_FRAME_BYTES)))
