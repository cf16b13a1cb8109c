"""What the tracer costs a PyTorch loop of small kernels when it selects none of them.

A few percent is less than two runs differ by. So several processes of each setting stay alive
and take short turns on the same core, and medians are compared. Processes still differ by as much
as the cost, so it comes with an interval, which more batches of them narrow.

A library with an empty callback for launches shows how much of the cost is CUPTI's.
"""

import contextlib
import itertools
import os
import random
import re
import shutil
import socket
import statistics
from collections.abc import Sequence
from pathlib import Path

from bench import product
from bench.measurement import Column, MeasurementError, Row, Table, checked
from bench.process import Command, Finished, Running

PROCESSES_PER_SETTING = 10
BATCHES = 3
ROUNDS = 16
RESAMPLES = 2000
START_LIMIT_S = 120
LIMIT_S = 300
LOOPS = ("operators", "training")
NATIVE, TRACED, EMPTY_CALLBACK = SETTINGS = ("native", "nothing selected", "empty callback")

COLUMNS = [
    Column("loop", "loop".ljust(9)),
    Column("setting", "setting".ljust(16)),
    Column("iteration_us", "us/iteration", ".2f"),
    Column("fastest_us", "fastest process", ".2f"),
    Column("slowest_us", "slowest process", ".2f"),
    Column("percent_over_native", "% over native", "+.1f"),
    Column("percent_low", "95% interval from", "+.1f"),
    Column("percent_high", "to", "+.1f"),
    Column("percent_over_callback", "% over empty callback", "+.1f"),
    Column("over_callback_low", "95% interval from", "+.1f"),
    Column("over_callback_high", "to", "+.1f"),
]


def take_turns(connections: Sequence[socket.socket], loop: str) -> list[float]:
    """Each process's median over its turns."""
    cores = sorted(os.sched_getaffinity(0))
    turns: list[list[float]] = [[] for _ in connections]
    for number in range(ROUNDS):
        order = list(zip(connections, turns, strict=True))
        for connection, times in reversed(order) if number % 2 else order:
            connection.sendall(f"{cores[-1 - number % len(cores)]} {loop}\n".encode())
            times.append(float(connection.recv(64)))
    return [statistics.median(times) for times in turns]


def start(setting: str, command: Command, output: Path) -> Running:
    if setting == TRACED:
        return Running(product.idle_trace_command(command, output), limit_s=LIMIT_S)
    injection = {"CUDA_INJECTION64_PATH": str(product.PROGRAMS / "libempty_callback.so")}
    return Running(command, injection if setting == EMPTY_CALLBACK else None, LIMIT_S)


def check_in_effect(setting: str, finished: Finished, output: Path) -> None:
    """A library that did not load would seem to cost nothing."""
    checked(finished)
    if setting == TRACED and not any(output.glob("*.log")):
        raise MeasurementError(f"the tracer wrote no log:\n{finished.describe()}")
    if setting == EMPTY_CALLBACK and not re.search(r"empty_callback calls=[1-9]", finished.output):
        raise MeasurementError(f"the empty callback saw no launch:\n{finished.describe()}")


def run_processes(folder: Path) -> dict[str, list[float]]:
    """For each loop, the medians of processes whose settings go round and round."""
    running = []
    try:
        with contextlib.ExitStack() as sockets:
            listeners = []
            for index, setting in enumerate(SETTINGS * PROCESSES_PER_SETTING):
                address = str(folder / f"turns{index}")
                listener = sockets.enter_context(socket.socket(socket.AF_UNIX))
                listener.bind(address)
                listener.listen()
                listener.settimeout(START_LIMIT_S)
                listeners.append(listener)
                script = str(product.WORKLOADS / "torch_small_kernels.py")
                command = [product.PYTHON, script, "--turns", address]
                output = folder / f"output{index}"
                running.append((setting, start(setting, command, output), output))
            connections = [sockets.enter_context(each.accept()[0]) for each in listeners]
            return {loop: take_turns(connections, loop) for loop in LOOPS}
    finally:
        # A process that failed explains a broken connection better than the socket does.
        for ended in [(setting, process.finish(), output) for setting, process, output in running]:
            check_in_effect(*ended)


def of_setting(medians: Sequence[float], setting: str) -> Sequence[float]:
    return medians[SETTINGS.index(setting) :: len(SETTINGS)]


def paired(medians: Sequence[float], baseline: str, setting: str) -> list[tuple[float, float]]:
    return list(zip(of_setting(medians, baseline), of_setting(medians, setting), strict=True))


def percent_over(pairs: Sequence[tuple[float, float]]) -> float:
    baseline, own = (statistics.median(pair[side] for pair in pairs) for side in (0, 1))
    return 100 * (own / baseline - 1)


def cost(pairs: Sequence[tuple[float, float]]) -> tuple[float, float, float]:
    """A percentage and a bootstrap's interval. Pairs stay whole, since the host's speed drifts."""
    chance = random.Random(0)
    resampled = (percent_over(chance.choices(pairs, k=len(pairs))) for _ in range(RESAMPLES))
    low, *_, high = statistics.quantiles(resampled, n=40)
    return percent_over(pairs), low, high


def figures(medians: Sequence[float], setting: str) -> Row:
    own = of_setting(medians, setting)
    row: Row = {
        "iteration_us": statistics.median(own),
        "fastest_us": min(own),
        "slowest_us": max(own),
        "percent_over_native": 0.0,
    }
    if setting != NATIVE:
        keys = ("percent_over_native", "percent_low", "percent_high")
        row.update(zip(keys, cost(paired(medians, NATIVE, setting)), strict=True))
    if setting == TRACED:
        keys = ("percent_over_callback", "over_callback_low", "over_callback_high")
        row.update(zip(keys, cost(paired(medians, EMPTY_CALLBACK, setting)), strict=True))
    return row


def measure(folder: Path, batches: int) -> Table:
    title = f"PyTorch loops of small kernels: batches of {PROCESSES_PER_SETTING} processes each"
    table = Table(title, COLUMNS)
    by_loop: dict[str, list[float]] = {}
    try:
        for number in range(1, batches + 1):
            batch = folder / str(number)
            batch.mkdir()
            measured = run_processes(batch)
            shutil.rmtree(batch)
            for loop, medians in measured.items():
                by_loop.setdefault(loop, []).extend(medians)
                percent = percent_over(paired(medians, NATIVE, TRACED))
                print(f"batch {number}, {loop}: {percent:+.1f}%", flush=True)
    except MeasurementError as error:
        table.add_error(error)
    # The baseline's rows come last, so that the others keep their places in the JSON.
    for settings in ((NATIVE, TRACED), (EMPTY_CALLBACK,)):
        for (loop, medians), setting in itertools.product(by_loop.items(), settings):
            table.add({"loop": loop, "setting": setting, **figures(medians, setting)})
    return table
