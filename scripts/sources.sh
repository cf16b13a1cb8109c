#!/usr/bin/env bash
# Prints the project's files that match the given patterns, new ones included, each ended by a NUL.
set -euo pipefail
git ls-files -z --cached --others --exclude-standard -- "$@" |
  while IFS= read -r -d '' file; do
    if [[ -f $file ]]; then printf '%s\0' "$file"; fi
  done
