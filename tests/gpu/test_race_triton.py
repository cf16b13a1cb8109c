"""Every mutant of two Triton pipelines is reported, but for those that are listed as benign."""

import json

import pytest

from bench import product
from tests.gpu.races.verdicts import outcome

pytestmark = [pytest.mark.races, pytest.mark.libraries, pytest.mark.xdist_group("triton_mutants")]

PIPELINES = ["triton_tma", "triton_cp_async"]

# Mutants that the memory model leaves free of races, by name, each with the reason. The names
# follow the PTX of Triton 3.6; triton_mutants.txt in WARPLENS_FIGURES shows each in its context.
BENIGN: dict[str, str] = {}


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
