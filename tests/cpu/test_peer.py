"""The real CUTracer, from PyPI, as the oracle for what warplens writes and prints."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner
from cutracer.cli import main as cutracer_main

from bench.product import ROOT

SHARED = ROOT.parent / "shared"
JSON_SUFFIXES = (".ndjson", ".ndjson.zst")
EXAMPLE = ROOT / "examples/recorded/block_sum.wlt"
RECORDED = sorted(
    path
    for path in (ROOT / "tests/recorded").rglob("*")
    if path.name.startswith("kernel_")
    if path.name.endswith((*JSON_SUFFIXES, ".wlt"))
)
PEER_FILES = sorted(
    path
    for path in SHARED.glob("peer-*/**/*")
    if path.name.endswith(JSON_SUFFIXES) and not path.name.startswith("invalid")
)
PEER_TRACES = [path for path in PEER_FILES if "events" not in path.name]
needs_peer_files = pytest.mark.skipif(not PEER_FILES, reason="no ../shared/peer-*")

# None of these meets a bug of the peer's, or a cell that starts like a formula.
QUERIES = [
    "",
    "-a --format ndjson",
    "-t 3 --format json",
    "-n 4 -t 2 --no-header --fields 'pc, warp,absent'",
    "-n 3 --format csv",
    "-a --format csv --fields cta,regs,values,is_load,caller",
    "-a --format csv --no-header --fields pc",
    "-f 'warp=0x1;pc=0x10' -f 'cta=[0, 0, 0]' --fields all",
    "-f warp=99999",
    "-f warp=99999 --format json",
    "-f warp=99999 --format csv",
    "-f warp=99999 -g pc --count --format json",
    "-n -1",
    "-f warp=1 -g pc -n 1",
    "-f warp=1 -g opcode_id -t 1 --format csv --fields pc,warp",
    "-f warp=0 -g sass --format ndjson",
    "-f warp=0 -g pc --format json --fields cta",
    "-f 'cta=[0,0,0]' -g warp -a",
    "-f 'cta=[0,0,0]' -g warp -t 1 --format json",
    "-g type --count",
    "-g type --count --no-header",
    "-f warp=1 -g sass --count --top 5",
    "-f warp=1 -g opcode_id --count",
    "-f warp=1 -g opcode_id --count --format csv",
    "-f warp=1 -g pc --count --format json",
    "-f warp=1 -g pc --count --format ndjson",
]


def warplens(*words, stdin=None, env=None):
    return subprocess.run(
        [Path(os.environ["WARPLENS_BUILD_DIR"]) / "bin/warplens", *map(str, words)],
        input=stdin,
        env={**os.environ, **(env or {})},
        capture_output=True,
        check=False,
        timeout=60,
    )


def output_of(*words, **options):
    finished = warplens(*words, **options)
    assert (finished.returncode, finished.stderr) == (0, b"")
    return finished.stdout.decode()


def records_of(*words, **options):
    text = output_of("query", "-a", "--format", "ndjson", *words, **options)
    return [json.loads(line) for line in text.splitlines() if line]


def cutracer(*words):
    result = CliRunner().invoke(cutracer_main, list(map(str, words)), catch_exceptions=False)
    return result.exit_code, result.stdout


def assert_same(*words, ours=None):
    finished = warplens(*(ours or words))
    assert (finished.returncode, finished.stdout.decode()) == cutracer(*words), words


def convert(trace, output):
    finished = warplens("convert", trace, output)
    assert finished.returncode == 0, finished.stderr
    return output


def peer_trace(folder, suffix=".ndjson"):
    return next((SHARED / "peer-traces" / folder).glob(f"kernel_*{suffix}"))


def short_name(path):
    return f"{path.parent.name}/{path.name[-30:]}"


@pytest.mark.parametrize("trace", [EXAMPLE, *RECORDED], ids=short_name)
def test_the_peer_validates_and_queries_our_recordings(trace, tmp_path):
    readable = convert(trace, tmp_path / "t.ndjson.zst") if trace.suffix == ".wlt" else trace
    status, text = cutracer("validate", readable, "--json")
    assert status == 0, text
    assert json.loads(text)["record_count"] > 0
    assert output_of("validate", readable, "--json") == text
    for query in QUERIES:
        words = shlex.split(query)
        assert_same("query", readable, *words, ours=["query", trace, *words])


@needs_peer_files
@pytest.mark.parametrize("trace", PEER_FILES, ids=short_name)
def test_query_prints_what_the_peer_prints(trace):
    for query in QUERIES:
        assert_same("query", trace, *shlex.split(query))


@pytest.mark.parametrize(
    "words", ["-f warp", "-f =1", "-f ''", "--count", "--top 1", "--compress", "--format xml"]
)
def test_bad_queries_end_as_in_the_peer(words, tmp_path):
    assert_same("query", convert(EXAMPLE, tmp_path / "t.ndjson"), *shlex.split(words))


@pytest.mark.parametrize("command", ["query", "validate", "sass", "analyze warp-summary"])
def test_a_missing_file_is_bad_usage(command, tmp_path):
    assert_same(*command.split(), tmp_path / "absent.ndjson")


def test_query_writes_a_compressed_file_that_the_peer_reads(tmp_path):
    output = tmp_path / "new/folder/out.ndjson.zst"
    words = ["-n", "7", "--format", "ndjson"]
    finished = warplens("query", EXAMPLE, *words, "-o", output, "--compress")
    assert finished.stderr.decode() == f"7 records written to {output}\n"
    assert cutracer("query", output, *words) == (0, output_of("query", EXAMPLE, *words))
    assert warplens("query", output, "-o", output).returncode == 1
    assert len(records_of(output)) == 7


@needs_peer_files
def test_validate_prints_what_the_peer_prints():
    texts = [peer_trace("reg_trace_text", ".log"), SHARED / "peer-samples/reg_trace_sample.log"]
    for trace in [*PEER_TRACES, *texts]:
        # The peer calls NDJSON with no records text.
        for flag in ("--json", "-q") if "random_delay" in trace.parts else ("--json", "-v", "-q"):
            assert_same("validate", trace, flag)
    for name in ("invalid_schema.ndjson", "invalid_syntax.ndjson", "README.md"):
        assert_same("validate", SHARED / "peer-samples" / name, "-q")


@needs_peer_files
@pytest.mark.parametrize("mode", ["opcode_only", "reg_trace", "mem_addr_trace", "mem_value_trace"])
def test_validate_judges_changed_records_as_the_peer_does(mode, tmp_path):
    lines = [json.loads(line) for line in peer_trace(mode).read_text().splitlines()[:2]]
    lines[0]["instructions"] = {"0": {"sass": "NOP ;"}}
    for index in (0, 1) if mode == "reg_trace" else (1,):
        line = lines[index]
        changes = [{**line, "extra": 1}]
        for key in line:
            changes.append({other: line[other] for other in line if other != key})
            changes += [{**line, key: value} for value in (-1, "x", [256], [[1]] * 32)]
        for changed in changes:
            trace = tmp_path / "t.ndjson"
            both = [*lines[:index], changed, *lines[index + 1 :]]
            trace.write_text("".join(json.dumps(record) + "\n" for record in both))
            ours = warplens("validate", trace, "-q").returncode
            assert ours == cutracer("validate", trace, "-q")[0], changed


@needs_peer_files
def test_compare_prints_what_the_peer_prints():
    samples = SHARED / "peer-samples"
    for pair in (
        (peer_trace("reg_trace_text", ".log"), peer_trace("reg_trace_zstd", ".zst")),
        (samples / "reg_trace_sample.log", samples / "reg_trace_sample.ndjson"),
    ):
        for flags in ([], ["--json"], ["-q"]):
            assert_same("compare", *pair, *flags)


@pytest.mark.parametrize("trace", [EXAMPLE, *RECORDED], ids=short_name)
def test_compare_matches_the_text_of_every_mode(trace, tmp_path):
    text = convert(trace, tmp_path / "t.log")
    assert "Formats are consistent" in output_of("compare", text, trace)


@needs_peer_files
def test_warp_summary_prints_what_the_peer_prints():
    for trace in (peer_trace("reg_trace"), SHARED / "peer-samples/reg_trace_sample.ndjson"):
        for layout in ("text", "json"):
            assert_same("analyze", "warp-summary", trace, "-f", layout)
    assert_same("analyze", "warp-summary", peer_trace("random_delay"))


@needs_peer_files
def test_warp_summary_knows_the_grid_and_takes_a_folder():
    folder = SHARED / "peer-traces/mem_addr_trace"
    summaries = json.loads(output_of("analyze", "warp-summary", folder, "-f", "json"))
    missing = summaries[str(peer_trace("mem_addr_trace"))]["missing"]
    assert missing == {"count": 1, "percentage": 25.0, "ranges": [[3, 3]]}


@needs_peer_files
def test_sass_prints_what_the_peer_prints(tmp_path, monkeypatch):
    tools = Path(os.environ["WARPLENS_NVDISASM"]).parent
    monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
    cubin = Path(shutil.copy(peer_trace("reg_trace", ".cubin"), tmp_path / "k.cubin"))
    for flags in ([], ["-G"], ["-C"]):
        assert_same("sass", cubin, "--stdout", *flags)
    cutracer("sass", cubin, "-o", tmp_path / "theirs.sass")
    assert warplens("sass", cubin).stderr.decode() == f"SASS written to {tmp_path}/k.sass\n"
    assert (tmp_path / "k.sass").read_text() == (tmp_path / "theirs.sass").read_text()
    assert_same("sass", tmp_path / "k.sass", "--stdout")


@needs_peer_files
@pytest.mark.parametrize("trace", PEER_TRACES, ids=short_name)
def test_peer_traces_keep_their_records_through_wlt(trace, tmp_path):
    assert records_of(convert(trace, tmp_path / "t.wlt")) == records_of(trace)


@needs_peer_files
def test_source_lines_of_a_peer_trace_come_from_its_cubin():
    listing = output_of("sass", peer_trace("reg_trace", ".cubin"), "--stdout")
    before_store = listing[: listing.index("STG.E")]
    line = int(before_store[before_store.rindex('", line ') :].split()[2])
    stores = records_of(peer_trace("mem_value_trace"), "--source", "-f", "is_load=false")
    assert {(Path(r["source_file"]).name, r["source_line"]) for r in stores} == {
        ("vecadd.cu", line)
    }
