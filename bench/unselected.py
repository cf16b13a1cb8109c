"""What the tracer costs a PyTorch loop of small kernels when it selects none of them.

A few percent is less than two runs differ by. So several native and traced processes stay alive
and take short turns on the same core, and medians are compared.
"""

import contextlib
import itertools
import os
import socket
import statistics
from collections.abc import Sequence
from pathlib import Path

from bench import product
from bench.measurement import Column, MeasurementError, Table, checked
from bench.process import DEFAULT_LIMIT_S, Running

PAIRS = 10
ROUNDS = 16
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


def measure(folder: Path) -> Table:
    table = Table(f"PyTorch loops of small kernels: {PAIRS} processes each, in turns", COLUMNS)
    try:
        by_loop = run_processes(folder)
        if not any(folder.glob("idle*/*.log")):
            raise MeasurementError("the tracer wrote no log, so it was not loaded")
    except MeasurementError as error:
        table.add_error(error)
        return table
    for (loop, medians), (index, setting) in itertools.product(
        by_loop.items(), enumerate(SETTINGS)
    ):
        own, native = medians[index::2], medians[::2]
        table.add(
            {
                "loop": loop,
                "setting": setting,
                "iteration_us": statistics.median(own),
                "fastest_us": min(own),
                "slowest_us": max(own),
                "percent_over_native": 100
                * (statistics.median(own) / statistics.median(native) - 1),
            }
        )
    return table
