"""No delay changes what a correct program computes."""

import json
import os
import re

import pytest

from bench import process, product
from tests.gpu.libraries.survey import read_steps
from tests.gpu.races import corpus, twins
from tests.gpu.races.checker import CASE_SETTINGS, RACES
from tests.gpu.test_programs import CASES
from tests.gpu.tracer import program, succeeded

pytestmark = pytest.mark.delayed_programs

ASYNCHRONOUS = re.compile(r"LDGSTS\.|UBLKCP|UBLKRED|UTMA(LDG|STG|REDG)|GMMA.*gsb0")
CORRECT = ["gemm_original", "cluster_original", *corpus.CORRECT]
PROGRAMS = {
    **{name: case.command for name, case in CASES.items() if name.startswith(("calls", "d"))},
    "graphs": program("launches", "captured_graph", "graph_updated"),
    "pipelines": [*RACES, *CORRECT],
    "twins": [*RACES, *[f"{name}_fixed" for name in twins.SIDES]],
}
SHARDS = ["cublas_narrow", "cudnn_attention", "flash_attention", "triton"]


@pytest.fixture
def outputs(tmp_path, cache, figures):
    """Of a run with a random stall at every site, and of one with all asynchronous work slowed."""

    def run(command):
        dump = tmp_path / "delays.json"
        path = os.pathsep.join([str(product.ROOT), os.environ.get("PYTHONPATH", "")])
        env = {**CASE_SETTINGS, "WARPLENS_CACHE_DIR": cache, "PYTHONPATH": path}
        trace = [product.WARPLENS, "trace", "-o", tmp_path, "--no-dump-cubin"]
        stalls = ["--delay-ns", "3000", "--delay-enable-prob", "1", "--delay-dump-path", dump]
        stalled = succeeded(process.run([*trace, *stalls, "--", *command], env, 120))
        assert "runs natively" not in stalled

        config = json.loads(dump.read_text())
        points = [
            p for k in config["kernels"].values() for p in k["instrumentation_points"].values()
        ]
        assert points
        for point in points:
            point.update(on=bool(ASYNCHRONOUS.search(point["sass"])), method="slow")
        if not any(point["on"] for point in points):
            return [stalled]
        dump.write_text(json.dumps(config))
        slowed = succeeded(
            process.run([*trace, "--delay-load-path", dump, "--", *command], env, 120)
        )
        figures.add(
            kernels=len(config["kernels"]),
            asynchronous=sum(point["on"] for point in points),
            refused=sorted(set(re.findall(r"cannot be slowed: (.*)", slowed))),
            refusals=slowed.count("cannot be slowed"),
        )
        return [stalled, slowed]

    return run


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_passes_its_own_checks(outputs, name):
    command = PROGRAMS[name]
    for output in outputs(command):
        assert re.findall(r"^PASS (\S+)$", output, re.MULTILINE) == command[1:]


@pytest.mark.parametrize("shard", SHARDS)
def test_a_library_gives_the_same_bits(outputs, shard):
    command = [product.PYTHON, "-m", "tests.gpu.libraries.worker", shard]
    running = process.Running(command, {"PYTHONPATH": str(product.ROOT)}, 120)
    try:
        delayed = outputs(command)
    finally:
        native = read_steps(succeeded(running.finish()), [])
    assert all(step.digest for step in native.values())
    for output in delayed:
        assert read_steps(output, []) == native
