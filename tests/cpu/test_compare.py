"""`compare` on traces of mode race, whose records the text format writes as reg_trace."""

import pytest

from bench.product import ROOT
from tests.cpu.test_peer import convert, warplens

RACES = ROOT / "tests/recorded/races"


@pytest.mark.parametrize("kernel", ["warp_reduce_buggy", "tma_read_before_wait_buggy"])
def test_text_and_ndjson_of_a_race_trace_agree(tmp_path, kernel):
    text = convert(RACES / f"{kernel}.wlt", tmp_path / "t.log")
    ndjson = convert(RACES / f"{kernel}.wlt", tmp_path / "t.ndjson")
    finished = warplens("compare", text, ndjson)
    assert finished.returncode == 0, finished.stdout


def test_a_race_trace_differs_from_the_text_of_another(tmp_path):
    text = convert(RACES / "warp_reduce_fixed.wlt", tmp_path / "t.log")
    finished = warplens("compare", text, RACES / "warp_reduce_buggy.wlt")
    assert finished.returncode == 1
    assert b"Type counts mismatch" in finished.stdout
