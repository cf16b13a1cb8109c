"""Sizes at which a traced launch lasts long enough to be timed, and its file stays small."""

import math
from dataclasses import dataclass

from bench import disk, peer, product
from bench.process import Command

SHORTEST_MS = 50
# What a launch that was too short is enlarged to.
AIM_MS = 80
# The first goes by CUTracer's count of records, which is not ours in every mode.
ENLARGEMENTS = 2
LARGEST_FILE_BYTES = 1 << 30

BYTES_PER_NDJSON_RECORD = {
    "opcode_only": 200,
    "mem_addr_trace": 450,
    "mem_value_trace": 1000,
}
# Enough for 60 ms at 400 million a second, and at half of that where records hold values.
WLT_RECORDS = dict.fromkeys(product.MODES, 12e6) | {"opcode_only": 24e6}
ZSTD_TIMES_NDJSON = 2


@dataclass(frozen=True)
class Workload:
    name: str
    power: int  # Its records are about the size to this power.
    multiple: int
    largest: int
    reg_trace_bytes: int  # Of a record in NDJSON, which depends on the kernel's instructions.

    def command(self, size: int, launches: int) -> Command:
        if self.name == "triton_matmul":
            return [product.PYTHON, product.WORKLOADS / "triton_matmul.py", size, launches]
        threads = [256] if self.name == "vecadd" else []
        return [product.PROGRAMS / self.name, size, *threads, launches]

    def first_size(self, mode: str, trace_format: str) -> int:
        record_bytes = BYTES_PER_NDJSON_RECORD.get(mode, self.reg_trace_bytes)
        records = {
            "ndjson": disk.FILE_BYTES / record_bytes,
            "zstd": ZSTD_TIMES_NDJSON * disk.FILE_BYTES / record_bytes,
            "wlt": WLT_RECORDS[mode],
        }[trace_format]
        times = records / peer.records(self.name, mode)
        return self._rounded(peer.SIZES[self.name] * times ** (1 / self.power))

    def next_size(
        self, size: int, ms: float, records: float, file_bytes: float, known: tuple[int, float]
    ) -> int:
        """After a launch that was too short. No larger than `size` if none is allowed.

        `known` is a smaller size, and its records.
        """
        times = min(AIM_MS / ms, 0.8 * LARGEST_FILE_BYTES / file_bytes)
        power: float = self.power
        known_size, known_records = known
        if size > 1.5 * known_size and records > 1.5 * known_records:
            # A matmul's stores grow with the square, so the power depends on the mode.
            power = math.log(records / known_records) / math.log(size / known_size)
        return self._rounded(size * times ** (1 / power))

    def _rounded(self, size: float) -> int:
        return min(math.ceil(size / self.multiple) * self.multiple, self.largest)


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("vecadd", power=1, multiple=256, largest=1 << 29, reg_trace_bytes=700),
        Workload("tiled_sgemm", power=3, multiple=16, largest=1536, reg_trace_bytes=900),
        Workload("triton_matmul", power=3, multiple=64, largest=16384, reg_trace_bytes=350),
    )
}
