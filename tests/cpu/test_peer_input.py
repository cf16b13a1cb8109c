"""Reading where CUTracer is no oracle: its bugs, its older formats, pipes and bad input."""

import csv
import io
import json
import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
import yscope_clp_core
import zstandard

from tests.cpu.test_peer import EXAMPLE, convert, output_of, records_of, warplens

READERS = [
    ("query", "-a", "--format", "csv", "--fields", "warp,pc,sass,regs"),
    ("validate", "-q"),
    ("analyze", "warp-summary"),
]
RECORD = {
    "cta": [0, 0, 0],
    "ctx": "0x1",
    "grid_launch_id": 0,
    "opcode_id": 1,
    "pc": "0x10",
    "timestamp": 1,
    "trace_index": 0,
    "type": "opcode_only",
    "warp": 0,
}


def ndjson(*records):
    return "".join(json.dumps(r, separators=(",", ":")) + "\n" for r in records).encode()


def reordered(lines):
    return b"".join(
        json.dumps(dict(reversed(json.loads(line).items()))).encode() + b"\n" for line in lines
    )


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return convert(EXAMPLE, tmp_path_factory.mktemp("clean") / "t.ndjson")


@pytest.fixture(scope="module")
def lines(trace):
    return trace.read_bytes().splitlines(keepends=True)


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda lines: b"".join(lines).replace(b"\n", b"\r\n"), id="crlf"),
        pytest.param(lambda lines: b"\xef\xbb\xbf" + b"".join(lines), id="bom"),
        pytest.param(lambda lines: b"\n" + b" \n".join(lines), id="blank lines"),
        pytest.param(lambda lines: b"".join(lines).rstrip(), id="no last line end"),
        pytest.param(reordered, id="reordered keys"),
        pytest.param(lambda lines: b"".join(map(zstandard.compress, lines)), id="zstd frames"),
        pytest.param(lambda _: EXAMPLE.read_bytes(), id="wlt"),
    ],
)
def test_harmless_changes_on_standard_input_give_the_clean_result(change, trace, lines):
    changed = change(lines)
    for words in READERS:
        assert output_of(*words, "-", stdin=changed) == output_of(*words, trace)
    assert json.loads(output_of("info", "--json", "-", stdin=changed))[0]["records"] == len(
        lines[1:]
    )


def test_a_cut_off_line_gives_the_whole_records_and_one_warning(lines):
    cut = b"".join(lines[:6])[:-20]
    finished = warplens("query", "-", "-a", "--format", "ndjson", stdin=cut)
    assert (finished.returncode, len(finished.stdout.splitlines())) == (0, 5)
    assert finished.stderr == (
        b"Warning: -: the file ends inside line 6; every whole record was read\n"
    )
    verdict = json.loads(warplens("validate", "-", "--json", stdin=cut).stdout)
    assert (verdict["valid"], verdict["record_count"], len(verdict["errors"])) == (False, 4, 1)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"regs":[[1,2],[3,,4]],"warp":1}', b"invalid JSON"),
        (b'{"cta":[0,{"cta":[0,0,0],"warp":1}', b"invalid JSON"),
        (b"[1]", b"not a JSON object"),
        (b'{"a":' + b"[" * 9999 + b"]" * 9999 + b"}", b"nested deeper than the limit of 32"),
        (b'{"a":"' + b"x" * 2**20 + b'"}', b"longer than the limit of 1 MiB"),
    ],
    ids=["list", "splice", "array", "deep", "long"],
)
def test_damage_names_file_line_and_cause_even_under_a_filter(line, cause, lines, tmp_path):
    damaged = tmp_path / "t.ndjson"
    damaged.write_bytes(b"".join([*lines[:2], line + b"\n", *lines[2:]]))
    finished = warplens("query", damaged, "-f", "warp=99999")
    assert finished.returncode == 1
    assert finished.stderr.startswith(f"Error: {damaged}:3: ".encode())
    assert cause in finished.stderr
    finished = warplens("validate", damaged)
    assert finished.returncode == 1
    assert cause in finished.stdout


def test_a_decompression_bomb_is_refused():
    bomb = zstandard.compress((b" " * 999 + b"\n") * 8192) * 100
    finished = warplens("query", "-", stdin=bomb)
    assert finished.returncode == 1
    assert b"expands more than the limit" in finished.stderr


def test_csv_cells_cannot_become_formulas():
    texts = ["=1+1", "+1", "-1+1", "@P0 EXIT ;", "\t=1", " =1", "a,=1", 'a,"=1"']
    data = ndjson(*({"=key": text, "n": -1} for text in texts))
    for flags in ([], ["-g", "=key"], ["-g", "=key", "--count"]):
        text = output_of("query", "-", "--format", "csv", *flags, stdin=data)
        cells = [cell for row in csv.reader(io.StringIO(text)) for cell in row]
        risky = {cell for cell in cells if cell.lstrip(" ").startswith(tuple("=+-@\t"))}
        assert {cell for cell in risky if not cell.startswith("=== Group: ")} <= {"-1"}
        assert "'@P0 EXIT ;" in cells


@pytest.mark.parametrize(
    "condition", ["pc=16", "is_load=true", "is_load=True", 'o={"b":2, "a":1}', "sass=EXIT ;"]
)
def test_filters_that_the_peer_gets_wrong(condition):
    wanted = {"pc": "0x10", "is_load": True, "o": {"a": 1, "b": 2}, "sass": "EXIT ;"}
    other = {"pc": "0x16", "is_load": False, "o": {"a": 2, "b": 1}, "sass": "NOP ;"}
    assert records_of("-", "-f", condition, stdin=ndjson(other, wanted)) == [wanted]


def test_groups_take_lists_and_leave_out_the_header(trace, lines):
    expected = Counter(str(json.loads(line)["cta"]).replace(" ", "") for line in lines[1:])
    counts = output_of("query", trace, "-g", "cta", "--count", "--format", "json")
    assert json.loads(counts) == expected


def test_the_summary_after_groups_covers_the_records_not_shown(trace):
    grouped = json.loads(output_of("query", trace, "-g", "warp", "-n", "1", "--format", "json"))
    assert grouped["warp_summary"]["completed"]["count"] == len(grouped["groups"]) > 0


def test_answers_larger_than_memory_are_right(tmp_path):
    count = 300_000
    big = tmp_path / "t.ndjson"
    big.write_text("".join(f'{{"i":{i},"k":{i % 250_000}}}\n' for i in range(count)))
    tail = output_of("query", big, "-t", 200_000, "--fields", "i", "--no-header")
    assert list(map(int, tail.split())) == list(range(100_000, count))
    counts = output_of("query", big, "-g", "k", "--count", "--format", "json")
    assert json.loads(counts) == Counter(str(i % 250_000) for i in range(count))
    firsts = output_of("query", big, "-g", "k", "-n", "1", "--format", "ndjson", "--fields", "i")
    keys = sorted(map(str, range(250_000)))
    assert firsts.splitlines() == [f'{{"i":{key},"_group":{key}}}' for key in keys]


@pytest.mark.parametrize("compress", [bytes, zstandard.compress], ids=["plain", "zstd"])
def test_a_filter_over_many_blocks_loses_no_record_and_no_line_number(compress, tmp_path):
    records = [{"i": i, "k": i * i % 7, "regs": [[i] * (i % 40)]} for i in range(80_000)]
    big = tmp_path / "t.ndjson"
    big.write_bytes(compress(ndjson(*records) + b'{"k":1,}\n' + ndjson(*records[:9])))
    finished = warplens("query", big, "-f", "k=2", "-a", "--format", "ndjson")
    assert finished.stdout == ndjson(*(record for record in records if record["k"] == 2))
    assert finished.stderr.startswith(f"Error: {big}:80001: invalid JSON".encode())


def test_the_union_of_keys_has_a_limit():
    finished = warplens("query", "-", "-a", stdin=ndjson(*({str(i): 1} for i in range(5000))))
    assert finished.returncode == 1
    assert b"more than 4096 different keys" in finished.stderr


@pytest.mark.parametrize(
    "record",
    [
        {**RECORD, "type": "mem_trace", "pc": 16, "addrs": [8] * 32, "sass": "LDG R0, [R2] ;"},
        {**RECORD, "type": "reg_trace", "regs": [[1] * 32], "uregs": [2], "sass": "NOP ;"},
        {**RECORD, "type": "tma_trace", "desc_addr": "0x80", "desc_raw": ["0x1", 2] * 8},
    ],
    ids=lambda record: record["type"],
)
def test_older_records_are_valid_and_survive_conversion(record, tmp_path):
    old = tmp_path / "old.ndjson"
    old.write_bytes(ndjson(record))
    assert "Records:      1" in output_of("validate", old)
    assert records_of(convert(old, tmp_path / "t.wlt")) == [record]


def test_validate_accepts_what_the_peer_writes_and_then_rejects(lines):
    header = {**json.loads(lines[0]), "cpu_callstack": ["f"], "cpu_callstack_source": "cpython_gil"}
    launch = {
        "type": "kernel_launch",
        "callstack_id": None,
        **dict.fromkeys(["block", "grid"], (1, 1, 1)),
        **dict.fromkeys(["kernel_checksum", "kernel_name"], "a"),
        **dict.fromkeys(["kernel_launch_id", "nregs", "shmem", "stream_id"], 0),
    }
    sample = {key: RECORD[key] for key in ("type", "cta", "warp", "pc", "trace_index")}
    for data in (
        ndjson(header),
        ndjson(launch),
        ndjson({**sample, "sass": "NOP ;", "source_type": "gdb_trace"}),
        b"CTX 0x1 - kernel_launch_id 0 - CTA 0,0,0 - warp 0 - PC 16 - NOP ;\n\n",
    ):
        assert "Valid trace file" in output_of("validate", "-", stdin=data)


def test_validate_names_the_bad_lines_of_a_text_trace():
    data = b"CTX 0x1 - CTA 0,0,0 - warp 0 - NOP ;:\n  * Reg0_T00: 0xzz\nCTX junk\n"
    errors = json.loads(warplens("validate", "-", "--json", stdin=data).stdout)["errors"]
    assert [error[:7] for error in errors] == ["Line 2:", "Line 3:"]


def test_the_peers_completion_line_is_no_record():
    data = ndjson(RECORD, {"type": "capture_completion", "status": "complete"})
    assert records_of("-", stdin=data) == [RECORD]
    assert json.loads(output_of("info", "--json", "-", stdin=data))[0]["state"] == "complete"


def test_source_lines_come_from_wlt_or_the_manifest(trace):
    hottest = json.loads(output_of("info", "--json", "--top", 999, EXAMPLE))[0]["hottest_lines"]
    for path in (EXAMPLE, trace):
        records = [record for record in records_of(path, "--source") if "source_line" in record]
        places = Counter((record["source_file"], record["source_line"]) for record in records)
        assert places == {(hot["file"], hot["line"]): hot["records"] for hot in hottest} != {}
    assert b"no source lines" in warplens("query", "-", "--source", stdin=ndjson(RECORD)).stderr


def test_clp_is_read_through_clp_s(trace, tmp_path):
    tools = Path(yscope_clp_core.__file__).parent / "bin"
    archive = tmp_path / "t.clp"
    command = [tools / "clp-s", "c", "--single-file-archive", archive, trace]
    subprocess.run(command, check=True, capture_output=True)
    assert records_of(archive, env={"PATH": str(tools)}) == records_of(trace)
    finished = warplens("query", archive, env={"PATH": str(tmp_path)})
    assert finished.returncode == 1
    assert b"needs clp-s" in finished.stderr


def test_sass_stops_a_disassembler_that_takes_too_long(tmp_path):
    slow = tmp_path / "nvdisasm"
    slow.write_text(f"#!/bin/sh\nexec {shutil.which('sleep')} 50\n")
    slow.chmod(0o755)
    env = {"WARPLENS_NVDISASM": os.fspath(slow)}
    finished = warplens("sass", EXAMPLE, "--stdout", "--timeout", 1, env=env)
    assert finished.returncode == 1
    assert b"timed out after 1 s" in finished.stderr


@pytest.mark.parametrize(
    ("condition", "warning"),
    [
        ("wrap=0", 'no record has the field "wrap"'),
        ("warp=99999;wrap=0", 'no record has the field "wrap"'),
        ("warp!=0", "only tests for equality"),
        ("warp==0", "only tests for equality"),
        ("warp=99999;pc=0;sass=NOP", None),
    ],
)
def test_a_filter_that_matches_nothing_warns_only_of_a_slip(condition, warning, trace):
    finished = warplens("query", trace, "-f", condition)
    assert (finished.returncode, finished.stdout) == (0, b"No records found.\n")
    assert warning.encode() in finished.stderr if warning else not finished.stderr


def test_query_ends_quietly_when_its_reader_leaves(trace):
    reading, writing = os.pipe()
    os.close(reading)
    command = [Path(os.environ["WARPLENS_BUILD_DIR"], "bin/warplens"), "query", trace]
    finished = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (finished.returncode, finished.stderr) == (1, b"")


def test_compare_tells_when_its_files_are_swapped(trace, tmp_path):
    finished = warplens("compare", trace, convert(trace, tmp_path / "t.log"))
    assert finished.returncode == 1
    assert b"name the text trace first" in finished.stdout
