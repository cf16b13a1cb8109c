"""How much the probes of `-a timeline` stretch a kernel."""

import json
import re
import shutil
from pathlib import Path

from bench import product
from bench.measurement import Column, MeasurementError, Table, checked
from bench.process import Command, run

# All CTAs of barrier_loop run at once, so each lasts as long as the kernel.
ROUNDS = 2000
LAUNCHES = 3
PROBES_IN_A_ROUND = 4
COMMAND: Command = [product.PROGRAMS / "barrier_loop", ROUNDS, LAUNCHES]

COLUMNS = [
    Column("ctas", "CTAs".ljust(6)),
    Column("native_ms", "native ms", ".3f"),
    Column("timeline_ms", "timeline ms", ".3f"),
    Column("stretch", "stretch", ".1f"),
    Column("probe_us", "us a probe", ".2f"),
]


def longest_life_ms(exported: Path) -> float:
    with exported.open() as lines:
        lives = (json.loads(line.rstrip(",\n")) for line in lines if '"cat":"warp"' in line)
        return float(max(life["dur"] for life in lives)) / 1000


def measure_ctas(ctas: str, folder: Path) -> float:
    options: Command = ["--ctas", ctas, "--launch-skip", LAUNCHES - 1, "--trace-format", "wlt"]
    trace: Command = [product.WARPLENS, "trace", "-a", "timeline", *options, "-o", folder]
    checked(run([*trace, "--", *COMMAND]))
    checked(run([product.WARPLENS, "export", "-o", folder / "exported.json", folder]))
    life_ms = longest_life_ms(folder / "exported.json")
    shutil.rmtree(folder)
    return life_ms


def measure(folder: Path) -> Table:
    table = Table("The length of barrier_loop on its timeline, beside a native launch", COLUMNS)
    try:
        native_ms = min(map(float, re.findall(r"TIME ms=(\S+)", checked(run(COMMAND)).output)))
        for ctas in ("0", "0-3", "0-31"):
            life_ms = measure_ctas(ctas, folder / "timeline")
            probe_us = 1000 * (life_ms - native_ms) / (ROUNDS * PROBES_IN_A_ROUND)
            times = {"native_ms": native_ms, "timeline_ms": life_ms, "probe_us": probe_us}
            table.add({"ctas": ctas, "stretch": life_ms / native_ms, **times})
    except MeasurementError as error:
        table.add_error(error)
    return table
