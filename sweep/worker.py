"""Runs cases on request: one JSON object a line comes in, and one goes out.

usage: python3 -m sweep.worker REQUESTS REPLIES
"""

import ctypes
import faulthandler
import importlib
import json
import os
import pickle
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sweep.outputs import Array, difference


def leaves(result: object) -> Iterator[object]:
    if isinstance(result, tuple | list):
        for part in result:
            yield from leaves(part)
    elif result is not None:
        yield result


def wait_for_gpu() -> int:
    """The driver's status. Traces are whole after this, whichever streams the library used."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return 0
    flags, active, context = ctypes.c_uint(), ctypes.c_int(), ctypes.c_void_p()
    driver.cuDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(active))
    if not active.value:
        return 0
    status: int = driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    if status == 0:  # Never released: the library keeps it until the process ends anyway.
        driver.cuCtxPushCurrent_v2(context)
        status = driver.cuCtxSynchronize()
        driver.cuCtxPopCurrent_v2(ctypes.byref(context))
    return status


def serve(request: dict[str, Any]) -> dict[str, Any]:
    runtime = importlib.import_module(request["runtime"])
    cases = importlib.import_module(request["module"]).CASES
    if "case" not in request:
        return {"cases": list(cases), "results": os.environ.get("WARPLENS_RESULTS_DIR")}

    def run() -> list[Array]:
        runtime.reset()
        arrays = [runtime.to_array(value) for value in leaves(cases[request["case"]]())]
        if not any(array.data for array in arrays):
            raise ValueError("the case returned nothing to compare")
        return arrays

    reference = Path(request["reference"])
    if request["is_reference"]:
        reference.write_bytes(pickle.dumps(run()))
    arrays = run()
    Path(request["arrays"]).write_bytes(pickle.dumps(arrays))
    return {"difference": difference(pickle.loads(reference.read_bytes()), arrays)}


def main() -> None:
    faulthandler.enable()
    with Path(sys.argv[1]).open() as requests, Path(sys.argv[2]).open("w", 1) as replies:
        for line in requests:
            request = json.loads(line)
            if not request:
                return
            # Shows where it stood, shortly before the driver gives up.
            faulthandler.dump_traceback_later(request["limit_s"] * 0.95)
            print("sweep:", request["module"], request.get("case", ""), flush=True)
            try:
                reply = serve(request)
            except Exception as error:
                traceback.print_exc()
                reply = {"error": "".join(traceback.format_exception_only(error)).strip()[:400]}
            if status := wait_for_gpu():
                print(reply.get("error", ""), f"CUDA error {status} ended the context", flush=True)
                os._exit(1)
            faulthandler.cancel_dump_traceback_later()
            replies.write(json.dumps(reply) + "\n")


if __name__ == "__main__":
    main()
