"""Runs several of the PyTorch workloads in one process, which saves starting PyTorch for each."""

import argparse
import runpy
import shlex
import sys


def status_of(words: list[str]) -> int:
    sys.argv = words
    try:
        runpy.run_path(words[0], run_name="__main__")
    except SystemExit as end:
        return 1 if end.code else 0
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+", metavar="'SCRIPT ARGUMENT...'")
    status = 0
    for workload in parser.parse_args().workloads:
        print(f"WORKLOAD {workload}", flush=True)
        status |= status_of(shlex.split(workload))
    return status


if __name__ == "__main__":
    sys.exit(main())
