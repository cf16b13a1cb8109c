"""Runs clang-tidy in parallel over the build's sources, skipping those that passed before.

A pass is remembered in the user's cache folder, under a hash of clang-tidy's version, its
settings, the compiler's flags and every file that the source includes. Checkouts share the cache.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "warplens-tidy"
# From version 22 on it passes over the system's headers, and takes a third of the time.
CLANG_TIDY = os.environ.get("CLANG_TIDY") or shutil.which("clang-tidy-22") or "clang-tidy"
# GCC 12's stable_sort calls a function that it marks as deprecated. The compiler checks our own.
NOT_FOR_LIBSTDCXX = "--extra-arg=-Wno-deprecated-declarations"


@dataclass(frozen=True)
class Unit:
    source: Path
    directory: Path
    command: list[str]


def read_units(build: Path) -> list[Unit]:
    """One unit for each of the project's sources, even if several targets compile it."""
    units = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if source.is_relative_to(ROOT) and not source.is_relative_to(build):
            command = shlex.split(entry["command"])
            output = command.index("-o")
            del command[output : output + 2]
            units[source] = Unit(source, Path(entry["directory"]), command)
    return list(units.values())


@functools.cache
def file_digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def cache_entry(unit: Unit, version: bytes) -> Path | None:
    """Where a pass of this unit is remembered; None if the compiler cannot list its headers."""
    rule = subprocess.run(
        [*unit.command, "-M"], cwd=unit.directory, capture_output=True, text=True, check=False
    )
    if rule.returncode != 0:
        return None
    digest = hashlib.sha256(version + file_digest(ROOT / ".clang-tidy"))
    # Where the checkout and the tools lie changes no verdict.
    flags = [word for word in unit.command if "/" not in word]
    digest.update(" ".join([str(unit.source.relative_to(ROOT)), *flags]).encode())
    for name in shlex.split(rule.stdout.replace("\\\n", " "))[1:]:
        digest.update(file_digest(unit.directory / name))
    return CACHE / digest.hexdigest()


def check(unit: Unit, build: Path, version: bytes) -> bool:
    entry = cache_entry(unit, version)
    if entry and entry.exists():
        return True
    own_headers = f"--header-filter=^{re.escape(str(ROOT))}/(src|tests)/"
    result = subprocess.run(
        [CLANG_TIDY, "--quiet", own_headers, NOT_FOR_LIBSTDCXX, "-p", str(build), str(unit.source)],
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    if entry:
        entry.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT], help="files or folders")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()

    build = args.build.resolve()
    # Sources are found by globbing, so the list of commands may be stale.
    subprocess.run(["cmake", str(build)], stdout=subprocess.DEVNULL, check=True)
    units = [
        unit
        for unit in read_units(build)
        if any(unit.source.is_relative_to(path.resolve()) for path in args.paths)
    ]
    if not units:
        parser.error("the build compiles nothing under these paths")

    CACHE.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([CLANG_TIDY, "--version"]).split(b"Host CPU")[0]
    with ThreadPoolExecutor(args.jobs) as pool:
        passed = list(pool.map(lambda unit: check(unit, build, version), units))
    print(f"clang-tidy: {sum(passed)} of {len(units)} sources are clean")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
