"""Traces recorded on an H100 agree with CUTracer's of the same program."""

from collections import defaultdict

import pytest

from bench.product import ROOT
from tests.cpu.test_peer import SHARED, peer_trace, records_of


def paths_of_warps(records):
    paths = defaultdict(list)
    for record in records:
        paths[record["warp"]].append((record["opcode_id"], record["pc"], record["active_mask"]))
    return paths


def texts(metadata):
    return {index: entry["sass"] for index, entry in metadata["instructions"].items()}


@pytest.mark.skipif(not (SHARED / "peer-traces").exists(), reason="CUTracer's traces are absent")
@pytest.mark.parametrize("mode", ["opcode_only", "reg_trace", "mem_addr_trace", "mem_value_trace"])
def test_vecadd_agrees_with_the_peer(mode):
    theirs = peer_trace(mode)
    our_metadata, *our_records = records_of(ROOT / "tests/recorded" / mode / f"{theirs.name}.zst")
    their_metadata, *their_records = records_of(theirs)
    assert texts(our_metadata) == texts(their_metadata)
    assert our_records
    assert paths_of_warps(our_records) == paths_of_warps(their_records)
