#!/usr/bin/env bash
# Runs every linter, the quick ones first, and fails if any of them did.
# usage: lint.sh [JOBS]
set -uo pipefail
cd "$(dirname "$0")/.." || exit

status=0
scripts/sources.sh '*.cpp' '*.h' '*.cu' '*.cuh' | xargs -0 clang-format --dry-run -Werror || status=1
scripts/sources.sh '*.sh' .ci/run | xargs -0 shellcheck || status=1
.deps/venv/bin/ruff format --check || status=1
.deps/venv/bin/ruff check || status=1
.deps/venv/bin/mypy || status=1
.deps/venv/bin/python scripts/tidy.py --jobs "${1:-$(nproc)}" || status=1
exit "$status"
