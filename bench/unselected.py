"""What the tracer costs a PyTorch loop of small kernels when it selects none of them.

A few percent is less than two runs differ by. So several native and traced processes stay alive
and take short turns on the same core, and medians are compared. Processes still differ by as much
as the cost, so it comes with an interval, which more batches of them narrow.
"""

import contextlib
import os
import random
import shutil
import socket
import statistics
from collections.abc import Sequence
from pathlib import Path

from bench import product
from bench.measurement import Column, MeasurementError, Row, Table, checked
from bench.process import DEFAULT_LIMIT_S, Running

PAIRS = 10
BATCHES = 3
ROUNDS = 16
RESAMPLES = 2000
LIMIT_S = 300
LOOPS = ("operators", "training")
SETTINGS = ("native", "nothing selected")

COLUMNS = [
    Column("loop", "loop".ljust(9)),
    Column("setting", "setting".ljust(16)),
    Column("iteration_us", "us/iteration", ".2f"),
    Column("fastest_us", "fastest process", ".2f"),
    Column("slowest_us", "slowest process", ".2f"),
    Column("percent_over_native", "% over native", "+.1f"),
    Column("percent_low", "95% interval from", "+.1f"),
    Column("percent_high", "to", "+.1f"),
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


def run_processes(folder: Path) -> dict[str, list[float]]:
    """For each loop, medians of processes that are native and traced by turns."""
    running = []
    try:
        with contextlib.ExitStack() as sockets:
            listeners = []
            for index in range(2 * PAIRS):
                address = str(folder / f"turns{index}")
                listener = sockets.enter_context(socket.socket(socket.AF_UNIX))
                listener.bind(address)
                listener.listen()
                listener.settimeout(DEFAULT_LIMIT_S)
                listeners.append(listener)
                script = str(product.WORKLOADS / "torch_small_kernels.py")
                native = [product.PYTHON, script, "--turns", address]
                traced = product.idle_trace_command(native, folder / f"idle{index}")
                running.append(Running(traced if index % 2 else native, limit_s=LIMIT_S))
            connections = [sockets.enter_context(each.accept()[0]) for each in listeners]
            return {loop: take_turns(connections, loop) for loop in LOOPS}
    finally:
        # A process that failed explains a broken connection better than the socket does.
        for finished in [process.finish() for process in running]:
            checked(finished)


def paired(medians: Sequence[float]) -> list[tuple[float, float]]:
    return list(zip(medians[::2], medians[1::2], strict=True))


def percent_over(pairs: Sequence[tuple[float, float]]) -> float:
    native, traced = (statistics.median(pair[side] for pair in pairs) for side in (0, 1))
    return 100 * (traced / native - 1)


def cost(pairs: Sequence[tuple[float, float]]) -> Row:
    """The interval is a bootstrap's. A pair stays together, since the host's speed drifts."""
    chance = random.Random(0)
    resampled = (percent_over(chance.choices(pairs, k=len(pairs))) for _ in range(RESAMPLES))
    low, *_, high = statistics.quantiles(resampled, n=40)
    return {"percent_over_native": percent_over(pairs), "percent_low": low, "percent_high": high}


def measure(folder: Path, batches: int) -> Table:
    table = Table(f"PyTorch loops of small kernels: batches of {PAIRS} processes each", COLUMNS)
    by_loop: dict[str, list[float]] = {}
    try:
        for number in range(1, batches + 1):
            batch = folder / str(number)
            batch.mkdir()
            measured = run_processes(batch)
            if not any(batch.glob("idle*/*.log")):
                raise MeasurementError("the tracer wrote no log, so it was not loaded")
            shutil.rmtree(batch)
            for loop, medians in measured.items():
                by_loop.setdefault(loop, []).extend(medians)
                print(f"batch {number}, {loop}: {percent_over(paired(medians)):+.1f}%", flush=True)
    except MeasurementError as error:
        table.add_error(error)
    for loop, medians in by_loop.items():
        native, traced = medians[::2], medians[1::2]
        costs: list[Row] = [{"percent_over_native": 0.0}, cost(paired(medians))]
        for setting, own, over_native in zip(SETTINGS, (native, traced), costs, strict=True):
            times: Row = {
                "iteration_us": statistics.median(own),
                "fastest_us": min(own),
                "slowest_us": max(own),
            }
            table.add({"loop": loop, "setting": setting, **times, **over_native})
    return table
