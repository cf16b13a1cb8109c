"""The report's schema accepts all that warplens writes, and names no key that it does not write."""

import json
import os
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator, validators

from tests.cpu.test_analyze_deadlock import write_spin
from tests.cpu.test_schemas import FINDINGS, REGISTRY, ROOT, objects_in

FIXTURE = json.loads((ROOT / "src/report/testdata/v1.json").read_text())


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """From `check`, whose command plays a process with the fixture's findings, and `analyze`."""
    folder = tmp_path_factory.mktemp("reports")
    lines = [{"count": finding["count"], "finding": finding} for finding in FIXTURE["findings"]]
    lines += [{"count": 1, key: "k"} for key in ("running", "checked", "skipped")]
    (folder / "process-1").write_text("".join(json.dumps(line) + "\n" for line in lines))
    (folder / "rules").write_text("kernel=absent\n")
    play = ["sh", "-c", 'cp process-1 "$WARPLENS_RESULTS_DIR"']
    commands = [
        ["check", "-f", "json", "--library", "rules", "--suppress", "rules", "--", *play],
        ["analyze", "data-race", "-f", "json", ROOT / "src/trace/testdata/v1.wlt"],
        ["analyze", "deadlock", "-f", "json", write_spin(folder, seconds=2)],
        ["analyze", "data-race", "-f", "json", ROOT / "examples/recorded/tiles_racy.wlt"],
        [
            "analyze",
            "deadlock",
            "-f",
            "json",
            ROOT / "tests/recorded/hangs/hang_circular_buggy.wlt",
        ],
        ["report", "-f", "json", ROOT / "src/report/testdata/v1_document.json"],
    ]
    warplens = Path(os.environ["WARPLENS_BUILD_DIR"]).resolve() / "bin/warplens"
    runs = [
        subprocess.run([warplens, *words], cwd=folder, capture_output=True, check=False)
        for words in commands
    ]
    return [json.loads(run.stdout) for run in runs]


def test_writer_and_schema_agree_on_findings(reports):
    seen = defaultdict(set)

    def note_keys(validator, properties, instance, schema):
        if isinstance(instance, dict):
            seen[id(properties)].update(instance)
        check = Draft202012Validator.VALIDATORS["properties"]
        yield from check(validator, properties, instance, schema)

    Draft202012Validator.check_schema(FINDINGS)
    noting = validators.extend(Draft202012Validator, {"properties": note_keys})
    for report in reports:
        noting(FINDINGS, registry=REGISTRY).validate(report)
    for part in objects_in(FINDINGS):
        assert part["additionalProperties"] is False
        assert not set(part["properties"]) - seen[id(part["properties"])]


def test_the_keys_of_version_1_keep_their_values(reports):
    assert len(reports[0]["findings"]) == len(FIXTURE["findings"])
    for old, new in zip(FIXTURE["findings"], reports[0]["findings"], strict=True):
        assert {key: new[key] for key in old} == old
