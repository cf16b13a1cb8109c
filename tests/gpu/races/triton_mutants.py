"""Runs two pipelined Triton matmuls, or mutants of their PTX.

usage: triton_mutants.py FOLDER KERNEL...
Writes each mutant's name and context to FOLDER/mutants.json, and prints "PASS name" after each
kernel. A hang or a fault ends the process.
"""

import copy
import faulthandler
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
import triton
from triton.tools.tensor_descriptor import TensorDescriptor

from tests.gpu.libraries.triton_kernels import triton_matmul
from tests.gpu.races import ptx_mutation
from workloads.triton_matmul import BLOCK, matmul_tma

SIZE = 5 * BLOCK  # Enough steps to use a slot twice.
GRID = (SIZE // BLOCK, SIZE // BLOCK, 1)
HANG_S = 5
PTXAS = os.environ.get("TRITON_PTXAS_PATH") or (
    Path(triton.__file__).parent / "backends/nvidia/bin/ptxas"
)


class Pipeline:
    def __init__(self, function, arguments, output):
        self.arguments = arguments
        self.output = output
        self.compiled = function.warmup(*arguments, grid=GRID, num_warps=4, num_stages=3)
        self.ptx = self.compiled.asm["ptx"]

    def run(self, name, cubin):
        kernel = copy.copy(self.compiled)
        kernel.name, kernel.kernel, kernel.module = name, cubin, None
        launch = kernel[GRID]
        faulthandler.dump_traceback_later(HANG_S, exit=True)
        launch(*self.arguments)
        torch.cuda.synchronize()
        faulthandler.cancel_dump_traceback_later()


def make_pipelines(a, b):
    half, full = torch.zeros(SIZE, SIZE).half().cuda(), torch.zeros(SIZE, SIZE).cuda()
    descriptors = [TensorDescriptor.from_tensor(tensor, [BLOCK, BLOCK]) for tensor in (a, b, half)]
    return {
        "triton_tma": Pipeline(matmul_tma, [*descriptors, SIZE, BLOCK], half),
        "triton_cp_async": Pipeline(triton_matmul, [a, b, full, SIZE, BLOCK, 32], full),
    }


def assemble(folder, name, ptx):
    source, cubin = folder / f"{name}.ptx", folder / f"{name}.cubin"
    if not cubin.exists():
        source.write_text(ptx)
        subprocess.run([PTXAS, "-lineinfo", "--gpu-name=sm_90a", source, "-o", cubin], check=True)
    return cubin.read_bytes()


def main():
    folder, names = Path(sys.argv[1]), sys.argv[2:]
    torch.manual_seed(0)
    a, b = (torch.randint(-2, 3, (SIZE, SIZE)).half() for _ in range(2))
    pipelines = make_pipelines(a.cuda(), b.cuda())

    owners, texts, contexts = {}, {}, {}
    for prefix, pipeline in pipelines.items():
        owners[prefix], texts[prefix] = pipeline, ptx_mutation.renamed(pipeline.ptx, prefix)
        for mutant in ptx_mutation.mutants(pipeline.ptx, prefix):
            owners[mutant.name], texts[mutant.name] = pipeline, mutant.ptx
            contexts[mutant.name] = mutant.context
    (folder / "mutants.json").write_text(json.dumps(contexts))

    with ThreadPoolExecutor() as pool:
        cubins = list(pool.map(lambda name: assemble(folder, name, texts[name]), names))
    for name, cubin in zip(names, cubins, strict=True):
        owners[name].run(name, cubin)
        if name in pipelines:
            assert torch.equal(owners[name].output.cpu().float(), a.float() @ b.float()), name
        print(f"PASS {name}", flush=True)


if __name__ == "__main__":
    main()
