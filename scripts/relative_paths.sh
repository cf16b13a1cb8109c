#!/usr/bin/env bash
# Names the source files in wlt traces from the checkout's root, wherever it was built.
# usage: relative_paths.sh WARPLENS TRACE...
set -euo pipefail
warplens=$1
shift
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

for trace in "$@"; do
  "$warplens" convert "$trace" "$scratch/lines.ndjson" >/dev/null 2>&1
  sed -i -E -e 's#"/[^"]*/(examples|tests)/#"\1/#g' -e 's#tests/gpu/programs/races/(\.\./){3}#tests/#g' \
    -e 's#tests/gpu/programs/(\.\./){2}#tests/#g' \
    "$scratch/lines.ndjson.manifest.json"
  "$warplens" convert "$scratch/lines.ndjson" "$scratch/relative.wlt" >/dev/null 2>&1
  mv "$scratch/relative.wlt" "$trace"
done
