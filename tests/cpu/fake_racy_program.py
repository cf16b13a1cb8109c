"""Stands in for a CUDA program and its tracer. It fails when its argument, a Python expression
over the replayed points `on`, holds. It dumps the sites of sites.json."""

import json
import os
import shutil
import sys
import time
from pathlib import Path

on = []
if folder := os.environ.get("WARPLENS_OUTPUT_DIR"):
    Path(folder).mkdir(parents=True, exist_ok=True)
    (Path(folder) / "cutracer_main.log").touch()
if dump := os.environ.get("WARPLENS_DELAY_DUMP_PATH"):
    shutil.copy("sites.json", dump)
stressed = "WARPLENS_DELAY_SEED" in os.environ
if config := os.environ.get("WARPLENS_DELAY_LOAD_PATH"):
    for kernel in json.loads(Path(config).read_text())["kernels"].values():
        on += [point for point in kernel["instrumentation_points"].values() if point["on"]]
if config or stressed:
    Path(os.environ["WARPLENS_DELAY_RECEIPT"]).write_text("delayed k\n")
with Path("trials").open("a+") as trials:
    trials.write(".")
    count = trials.tell()


def at(pc, **keys):
    return any(point["pc"] == pc and keys.items() <= point.items() for point in on)


names = {"at": at, "on": on, "count": count, "sleep": time.sleep, "traced": bool(folder)}
sys.exit(bool(eval(sys.argv[1], {**names, "stressed": stressed})))
