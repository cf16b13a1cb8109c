"""`check` covers every kernel of PyTorch, cuBLAS, cuDNN, FlashAttention and Triton."""

import re

import pytest

from bench import product
from sweep.outcome import argument_for
from tests.gpu.libraries.shards import SHARDS
from tests.gpu.races.report import CLEAN, FINDINGS, describe

pytestmark = [pytest.mark.races, pytest.mark.libraries]


@pytest.mark.parametrize("workload", ["torch_mix", "triton_matmul", "torch_transformer"])
def test_workload_is_checked_in_full_and_has_no_unknown_race(checker, figures, workload):
    run = checker.check(workload, [product.PYTHON, product.WORKLOADS / f"{workload}.py"])
    report = run.report
    figures.add(seconds=run.seconds, problems=len(report.problems), findings=len(report.findings))
    assert re.search(r"^RESULT .* check=PASS", run.output, re.MULTILINE)
    assert not report.unchecked, report.summary()
    assert [describe(finding) for finding in report.problems if not argument_for(finding)] == []
    assert run.status == (FINDINGS if report.problems else CLEAN)


@pytest.mark.parametrize("shard", SHARDS)
def test_library_kernels_are_checked_in_full_and_have_no_unknown_race(checker, shard):
    worker = [product.PYTHON, "-m", "tests.gpu.libraries.worker", shard]
    run = checker.check(shard, ["env", f"--chdir={product.ROOT}", *worker])
    assert not run.report.unchecked, run.report.summary()
    assert [describe(finding) for finding in run.report.problems if not argument_for(finding)] == []
    assert run.status == (FINDINGS if run.report.problems else CLEAN)
