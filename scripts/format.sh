#!/usr/bin/env bash
# Formats all C++, CUDA and Python in place.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/sources.sh '*.cpp' '*.h' '*.cu' '*.cuh' | xargs -0 clang-format -i
.deps/venv/bin/ruff check --quiet --select I --fix
.deps/venv/bin/ruff format --quiet
