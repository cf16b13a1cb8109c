"""Every mutant of two Triton pipelines is reported, but for those that are listed as benign."""

import json

import pytest

from bench import product
from tests.gpu.races.verdicts import outcome

pytestmark = [pytest.mark.races, pytest.mark.libraries, pytest.mark.xdist_group("triton_mutants")]

PIPELINES = ["triton_tma", "triton_cp_async"]

# Mutants that the memory model leaves free of races, by name, each with the reason. The names
# follow the PTX of Triton 3.6; triton_mutants.txt in WARPLENS_FIGURES shows each in its context.
_REASONS = {
    "one thread does both, and a later barrier publishes them": [
        "tma_00_no_bar_sync",
        "tma_01_no_bar_sync",
        "tma_02_no_bar_sync",
        "tma_19_no_bar_sync",
    ],
    "expecting bytes and issuing copies may come in any order": [
        *(f"tma_{number:02}_no_bar_sync" for number in (3, 4, 5, 6, 7, 14, 15)),
    ],
    "another barrier lies between the same accesses": [
        "tma_08_no_bar_sync",
        "tma_13_no_bar_sync",
        "tma_18_no_bar_sync",
        "tma_20_no_bar_sync",
    ],
    "it orders only registers, and ptxas puts it back": [
        "tma_10_no_wgmma_fence",
        "cp_async_04_no_wgmma_fence",
    ],
    "ptxas puts the wait back, since the accumulators are read next": [
        "tma_16_no_wgmma_wait_group",
        "tma_17_more_wgmma_wait_group",
        "cp_async_08_no_wgmma_wait_group",
        "cp_async_09_more_wgmma_wait_group",
    ],
    "only the exit follows; leaving under a TMA store is info": [
        "tma_23_no_cp_async_bulk_wait_group_read",
        "tma_24_more_cp_async_bulk_wait_group_read",
        "tma_25_no_bar_sync",
    ],
    "the copies on its two sides fill different stages": ["cp_async_00_no_bar_sync"],
    "the last group fills a stage that the epilogue does not use": [
        "cp_async_11_more_cp_async_wait_group"
    ],
}
BENIGN = {f"triton_{name}": reason for reason, names in _REASONS.items() for name in names}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("triton")


@pytest.fixture(scope="module")
def command(folder):
    module = "tests.gpu.races.triton_mutants"
    return ["env", f"--chdir={product.ROOT}", product.PYTHON, "-m", module, folder]


@pytest.fixture(scope="module")
def originals(checker, command):
    return checker.check_cases("triton-originals", command, PIPELINES)


@pytest.fixture(scope="module")
def contexts(originals, folder):
    assert not originals.endings
    return json.loads((folder / "mutants.json").read_text())


@pytest.fixture(scope="module")
def mutants(checker, command, contexts):
    # Losing a phase can hang or fault, and at the end that needs no new process.
    return checker.check_cases(
        "triton-mutants", command, sorted(contexts, key=lambda name: "mbarrier" in name)
    )


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_pipeline_is_right_and_clean(originals, pipeline):
    originals.assert_clean(pipeline)


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_exactly_the_racy_mutants_are_reported(mutants, contexts, figures, pipeline):
    names = [name for name in contexts if name.startswith(pipeline)]
    for name in names:
        expected = f"benign: {BENIGN[name]}" if name in BENIGN else "racy"
        entry = f"{name}\texpected {expected}\tgot {outcome(mutants, name)}\n{contexts[name]}\n\n"
        figures.add_text("triton_mutants.txt", entry)
    assert any("wait" in name for name in names)
    silent = {name for name in names if not mutants.reports[name].problems}
    assert silent == {name for name in BENIGN if name.startswith(pipeline)}
    for name in silent:
        mutants.assert_clean(name)
