#!/usr/bin/env bash
# nvdisasm takes over half a second to start, and the tests ask it the same hundreds of questions
# in every run. This keeps each answer that came with no complaint, under a hash of the program, its
# flags and its input. Checkouts share the cache. CMake fills in the next two lines.
# usage: cached_nvdisasm.sh FLAG... FILE
readonly tool='@WARPLENS_NVDISASM@'
readonly tool_hash='@nvdisasm_hash@'
readonly cache=${XDG_CACHE_HOME:-${HOME-}/.cache}/warplens-nvdisasm
readonly kept_days=14
set -uo pipefail

key=$({ printf '%s\0' "$tool_hash" "${@:1:$#-1}" && cat "${!#}"; } | sha256sum) || exit
entry=$cache/${key%% *}.gz
if [[ -s $entry ]] && touch "$entry" && gzip --test "$entry" 2>/dev/null; then
  exec gzip --decompress --stdout "$entry"
fi

scratch=$(mkdir -p "$cache" 2>/dev/null && mktemp -d -p "$cache" 2>/dev/null) || exec "$tool" "$@"
trap 'rm -rf "$scratch"' EXIT
"$tool" "$@" >"$scratch/out" 2>"$scratch/err"
status=$?
cat "$scratch/out"
cat "$scratch/err" >&2
if ((status == 0)) && [[ ! -s $scratch/err ]]; then
  gzip -1 "$scratch/out" && mv "$scratch/out.gz" "$entry"
  find "$cache" -maxdepth 1 -name '*.gz' -mtime "+$kept_days" -delete 2>/dev/null
fi
exit "$status"
