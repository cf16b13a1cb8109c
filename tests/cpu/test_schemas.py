"""The schemas accept all that warplens writes, and name no key that it does not write."""

import json
import os
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator, validators
from referencing import Registry, Resource

ROOT = Path(__file__).parents[2]
SCHEMAS = {
    path.name.removesuffix(".schema.json"): json.loads(path.read_text())
    for path in sorted((ROOT / "schemas").glob("*.schema.json"))
}
COMMON = SCHEMAS.pop("common")
FINDINGS = SCHEMAS.pop("findings")  # test_findings_schema.py guards it.
DEBUGGER = SCHEMAS.pop("cuda_gdb_opcode_only")  # test_hang.py guards it.
RESIDUAL = SCHEMAS.pop("residual")  # test_residual.py guards it.
DOCTOR = SCHEMAS.pop("doctor")  # The tests in doctor/ guard it.
REGISTRY = Registry().with_resource("common.schema.json", Resource.from_contents(COMMON))
CAMPAIGNS = {  # The tests of stress, reduce and reproduce guard them.
    name: SCHEMAS.pop(name)
    for name in (
        "campaign",
        "campaign_journal",
        "stress_report",
        "reduce_report",
        "reproduce_report",
        "delay_config",
        "diagnose_session",
    )
}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """What the real writers and commands give, by the name of its schema."""
    build, folder = Path(os.environ["WARPLENS_BUILD_DIR"]), tmp_path_factory.mktemp("samples")
    subprocess.run([build / "tests/write_samples", folder], check=True)
    documents = defaultdict(list)
    for path in [*folder.glob("*.ndjson"), folder / "events.jsonl"]:
        for line in map(json.loads, path.read_text().splitlines()):
            documents[line["type"]].append(line)
    timeline = ROOT / "tests/recorded/timeline/clean_specialized_gemm.wlt"
    convert = [build / "bin/warplens", "convert", "--format", "ndjson", timeline, "-"]
    documents["opcode_only"] += map(json.loads, subprocess.check_output(convert).splitlines()[1:])
    documents["manifest"] = [json.loads(path.read_text()) for path in folder.glob("*.json")]
    sampled = ROOT / "src/trace/testdata/v2-sampled.wlt"
    subprocess.run([build / "bin/warplens", "convert", sampled, folder / "v2.zst"], check=True)
    documents["manifest"].append(json.loads((folder / "v2.zst.manifest.json").read_text()))
    (folder / "v2.zst").unlink()
    documents["warp_status_summary"] = [json.loads((folder / "warp_status.jsonl").read_text())]
    commands = {
        "info": ["info", "--json"],
        "analyze_warp_summary": ["analyze", "warp-summary", "--format", "json"],
        "analyze_tma": ["analyze", "tma", "--format", "json"],
        "analyze_mma": ["analyze", "mma", "--format", "json"],
    }
    for name, words in commands.items():
        for path in (folder / "tensors.wlt", folder):
            output = subprocess.check_output([build / "bin/warplens", *words, path])
            documents[name].append(json.loads(output))
    return documents | verdicts(build / "bin/warplens", folder)


def verdicts(warplens, folder):
    """What `validate` and `compare` say of whole traces and of a damaged one."""

    def output(*words):
        finished = subprocess.run([warplens, *words, "--json"], capture_output=True, check=False)
        return json.loads(finished.stdout)

    plain, text, damaged = folder / "plain.ndjson", folder / "plain.log", folder / "damaged.ndjson"
    subprocess.run([warplens, "convert", plain, text], check=True)
    damaged.write_text("{]\n")
    traces = (plain, folder / "tensors.wlt", text, damaged)
    return {
        "validate": [output("validate", trace) for trace in traces],
        "compare": [output("compare", text, trace) for trace in (plain, damaged)],
    }


def objects_in(schema):
    """Each part of a schema that lists keys."""
    if isinstance(schema, dict) and "properties" in schema:
        yield schema
    if isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            yield from objects_in(part)


def test_everything_written_has_a_schema(written):
    assert sorted(written) == sorted(SCHEMAS)


@pytest.mark.parametrize("name", SCHEMAS)
def test_writer_and_schema_agree(name, written):
    seen = defaultdict(set)

    def note_keys(validator, properties, instance, schema):
        if isinstance(instance, dict):
            seen[id(properties)].update(instance)
        check = Draft202012Validator.VALIDATORS["properties"]
        yield from check(validator, properties, instance, schema)

    Draft202012Validator.check_schema(SCHEMAS[name])
    noting = validators.extend(Draft202012Validator, {"properties": note_keys})
    for document in written[name]:
        noting(SCHEMAS[name], registry=REGISTRY).validate(document)
    for part in objects_in(SCHEMAS[name]):
        assert part["additionalProperties"] is False
        assert not set(part["properties"]) - seen[id(part["properties"])]


def test_the_verdicts_are_of_both_kinds(written):
    assert [verdict["valid"] for verdict in written["validate"]] == [True, True, True, False]
    assert [verdict["consistent"] for verdict in written["compare"]] == [True, False]


def test_race_records_validate_and_can_be_queried(tmp_path):
    warplens = Path(os.environ["WARPLENS_BUILD_DIR"]) / "bin/warplens"
    trace = ROOT / "src/trace/testdata/v1-race.wlt"
    subprocess.run([warplens, "convert", trace, tmp_path / "race.log"], check=True)
    for path in (trace, tmp_path / "race.log"):
        subprocess.run([warplens, "validate", path], check=True)
    words = ["query", trace, "--filter", "type=race;ipoint=A", "--format", "ndjson"]
    (line,) = subprocess.check_output([warplens, *words, "--fields", "*"]).splitlines()
    assert json.loads(line)["regs_indices"] == [2, 2, 255]


def test_the_analyzers_report_the_sample(written):
    tensor = written["analyze_tma"][0]["descriptors"][0]
    assert (tensor["data_type"], tensor["inferred_block_shape"]) == ("FLOAT16", [128, 64])
    report = written["analyze_mma"][0]
    shapes = [(mma["m"], mma["n"], mma["k"], mma["a"]["type"]) for mma in report["mmas"]]
    assert shapes == [(128, 256, 64, "e2m1"), (64, 8, 16, "f16")]
    assert "the trace covers only CTAs 0,4-7" in report["notes"]
