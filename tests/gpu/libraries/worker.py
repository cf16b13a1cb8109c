"""Runs one shard's steps, announcing each and then printing a hash of its result.

usage: python3 -m tests.gpu.libraries.worker SHARD [--folder TRACES] [--first N] [--twice]
"""

import argparse
import faulthandler
import hashlib
import importlib
import json
import os
from pathlib import Path

import torch

from bench.product import trace_files
from tests.gpu.libraries.shards import SHARDS

STEP_LIMIT_S = 45


def emit(**event):
    """One write, so that the tracer's log cannot land inside the line."""
    os.write(1, f"\nEVENT {json.dumps(event)}\n".encode())


def digest(step):
    torch.manual_seed(0)
    result = step()
    state = hashlib.sha256()
    for tensor in [result] if isinstance(result, torch.Tensor) else result:
        dense = tensor.detach().cpu().clone(memory_format=torch.contiguous_format).flatten()
        state.update(dense.view(torch.uint8).numpy().tobytes())
    torch.cuda.synchronize()
    return state.hexdigest()[:16]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shard", choices=SHARDS)
    parser.add_argument("--folder", type=Path, help="report the traces that appear here")
    parser.add_argument("--first", type=int, default=0, help="skip this many steps")
    parser.add_argument("--twice", action="store_true", help="require a repeatable result")
    args = parser.parse_args()

    torch.set_num_threads(1)
    module = importlib.import_module(f"tests.gpu.libraries.{SHARDS[args.shard].module}")
    for name, step in list(getattr(module, args.shard.upper()).items())[args.first :]:
        emit(starting=name)
        faulthandler.dump_traceback_later(STEP_LIMIT_S, exit=True)
        try:
            outcome = {"digest": digest(step)}
            if args.twice and digest(step) != outcome["digest"]:
                outcome = {"error": "two runs differ"}
        except Exception as error:
            outcome = {"error": repr(error)[:300]}
            torch.cuda.synchronize()  # Ends the process if the error has ruined its context.
        faulthandler.cancel_dump_traceback_later()
        files = trace_files(args.folder) if args.folder else []
        emit(finished=name, files=[path.name for path in files], **outcome)


if __name__ == "__main__":
    main()
