"""Runs every shard natively and in every mode, in parallel, and keeps what each step gave."""

import json
import os
import re
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from bench import process, product
from tests.gpu.tracer import MODE_SETS

NATIVE = "native"
SURVEY_LIMIT_S = 240
MOST_PROCESSES_PER_RUN = 4


@dataclass
class StepResult:
    digest: str | None = None
    error: str | None = None
    files: list[str] = field(default_factory=list)
    traces: list[product.Summary] = field(default_factory=list)


@dataclass
class ShardRun:
    steps: dict[str, StepResult] = field(default_factory=dict)
    crashes: list[str] = field(default_factory=list)
    seconds: float = 0
    log: str = ""


def read_steps(output, files):
    """Each step's result. One that never finished gets the files that no earlier step claimed."""
    steps, claimed = {}, set()
    for line in re.findall(r"^EVENT (.*)$", output, re.MULTILINE):
        event = json.loads(line)
        if "starting" in event:
            steps[event["starting"]] = StepResult(
                error="crashed", files=sorted(set(files) - claimed)
            )
        else:
            fresh = sorted(set(event["files"]) - claimed)
            steps[event["finished"]] = StepResult(event.get("digest"), event.get("error"), fresh)
            claimed.update(fresh)
    return steps


def summarise(path):
    try:
        return product.summarise(path)
    except ValueError as error:
        return product.Summary(path.name, 0, "unreadable", str(error), 0, {}, [])


def describe_kernels(traces):
    return ", ".join(dict.fromkeys(trace.kernel[:110] for trace in traces)) or "no kernel"


def differences(native, traced):
    """One line for each thing that is wrong with a traced run."""
    found = []
    for name, expected in native.steps.items():
        if expected.error:
            continue
        step = traced.steps.get(name, StepResult(error="was not reached"))
        if step.digest != expected.digest:
            found.append(f"{name}: {step.error or 'differs'} ({describe_kernels(step.traces)})")
        elif not step.traces:
            found.append(f"{name}: left no trace")
        found += [
            f"{name}: {describe_kernels([trace])} is {trace.state}: {trace.reason}"
            for trace in step.traces
            if trace.state != "complete"
        ]
    return list(dict.fromkeys(found)) + traced.crashes


class Survey:
    def __init__(self, tracer):
        self.runs = {}  # By (shard, NATIVE or a key of MODE_SETS).
        self._tracer = tracer
        self._deadline = time.monotonic() + SURVEY_LIMIT_S
        self._cores = threading.Semaphore(len(os.sched_getaffinity(0)))

    def run(self, wanted):
        """`wanted` lists each shard's modes."""
        with ThreadPoolExecutor(len(wanted) * (len(MODE_SETS) + 2)) as pool:

            def run_shard(shard):
                # The first traced run fills the cache of disassembly for the others.
                first, *others = reversed(wanted[shard])
                pending = [pool.submit(self._run_resuming, shard, NATIVE)]
                self._run_resuming(shard, first)
                pending += [pool.submit(self._run_resuming, shard, modes) for modes in others]
                for future in pending:
                    future.result()

            list(pool.map(run_shard, wanted))

    def _run_resuming(self, shard, modes):
        """After a crash, carries on with the next step in a new process."""
        run = self.runs[shard, modes] = ShardRun()
        for _ in range(MOST_PROCESSES_PER_RUN):
            with self._cores:
                finished, steps = self._run_process(shard, modes, len(run.steps))
            run.steps |= steps
            run.seconds += finished.seconds
            if finished.status == 0:
                return
            messages = re.sub(r"\nEVENT .*\n", "", finished.output)
            run.crashes.append(replace(finished, output=messages).describe(lines=8))
            if finished.timed_out or not steps:
                return

    def _run_process(self, shard, modes, first):
        folder = self._tracer.folder / f"{shard}-{modes}"
        command = [product.PYTHON, "-m", "tests.gpu.libraries.worker", shard, "--first", first]
        env = {"PYTHONPATH": os.pathsep.join([str(product.ROOT), os.environ.get("PYTHONPATH", "")])}
        limit_s = max(self._deadline - time.monotonic(), 0)
        if modes == NATIVE:
            finished = process.run([*command, "--twice"], env, limit_s)
        else:
            command += ["--folder", folder]
            finished = self._tracer.start(
                command, MODE_SETS[modes], folder, "wlt", env=env, limit_s=limit_s
            ).finish()

        files = {path.name: path for path in product.trace_files(folder)}
        steps = read_steps(finished.output, files)
        for step in steps.values():
            summaries = [summarise(files[name]) for name in step.files]
            step.traces = sorted(summaries, key=lambda summary: summary.launch_id)
        self.runs[shard, modes].log += "".join(log.read_text() for log in folder.glob("*.log"))
        shutil.rmtree(folder, ignore_errors=True)
        return finished, steps
