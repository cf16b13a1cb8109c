#!/usr/bin/env bash
# Traces examples/block_sum.cu, or shows what can be shown without a GPU.
# usage: demo.sh BUILD_DIR
set -euo pipefail
cd "$(dirname "$0")/.."

readonly no_gpu_status=77
readonly example=$1/programs/block_sum
readonly output=$1/demo
PATH=$1/bin:$PATH

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

rm -rf "$output"
mkdir -p "$output"

status=0
native_output=$("$example" 2>&1) || status=$?
if ((status == no_gpu_status)); then
  printf '\nNo usable GPU was found (%s).\n' "$native_output"
  echo "Rewriting the example's cubin instead, then summarising a trace recorded on a real GPU."
  show warplens instrument "$example.cubin" -i reg_trace -o "$output/block_sum.cubin"
  show warplens info examples/recorded/*.wlt
else
  show warplens trace -i reg_trace --trace-format wlt -o "$output" -- "$example"
  show warplens info "$output"/*.wlt
fi
