"""What the tests of stress and reduce share."""

import json
import os
import subprocess
import time
from pathlib import Path

from jsonschema import Draft202012Validator
from referencing import Resource

from tests.cpu.test_schemas import CAMPAIGNS, REGISTRY, ROOT

PROGRAM = str(ROOT / "tests/cpu/fake_delayed_program.sh")
PATIENCE_S = 120


def validate(document, name):
    shared = Resource.from_contents(CAMPAIGNS["campaign"])
    registry = REGISTRY.with_resource("campaign.schema.json", shared)
    Draft202012Validator(CAMPAIGNS[name], registry=registry).validate(document)
    return document


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class Campaigns:
    """Runs one subcommand in a folder, with a file that stands in for the library."""

    def __init__(self, subcommand, folder):
        self.subcommand, self.folder = subcommand, folder
        self.warplens = Path(os.environ["WARPLENS_BUILD_DIR"]) / "bin/warplens"
        (folder / "tracer.so").touch()

    def start(self, *words, **env):
        return subprocess.Popen(
            [self.warplens, self.subcommand, "--library", "tracer.so", *words],
            cwd=self.folder,
            env={name: text for name, text in os.environ.items() if "CUDA_" not in name} | env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *words, status=0, **env):
        process = self.start(*words, **env)
        output, _ = process.communicate("typed\n", timeout=PATIENCE_S)
        assert process.returncode == status, output
        return output

    def report(self, name=None):
        schema = f"{self.subcommand}_report"
        return validate(json.loads((self.folder / (name or f"{schema}.json")).read_text()), schema)

    def lines(self, name):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    def files(self, inside="."):
        return {path.name for path in (self.folder / inside).iterdir()} - {"tracer.so"}
