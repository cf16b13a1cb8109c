#!/usr/bin/env bash
# Traces examples/block_sum.cu and finds the race in examples/tma_race.cu. Without a GPU it uses
# recorded traces.
# usage: demo.sh BUILD_DIR
set -euo pipefail
cd "$(dirname "$0")/.."

readonly no_gpu_status=77
readonly example=$1/programs/block_sum
readonly race_example=$1/programs/tma_race
readonly output=$1/demo
PATH=$1/bin:$PATH

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

show_race() {
  local status=0
  show "$@" || status=$?
  if ((status != 1)); then
    echo "The race should have given status 1, not $status." >&2
    exit 1
  fi
}

rm -rf "$output"
mkdir -p "$output"

status=0
native_output=$("$example" 2>&1) || status=$?
if ((status == no_gpu_status)); then
  printf '\nNo usable GPU was found (%s).\n' "$native_output"
  echo "Rewriting the example's cubin instead, then summarising a trace recorded on a real GPU."
  show warplens instrument "$example.cubin" -i reg_trace -o "$output/block_sum.cubin"
  show warplens info examples/recorded/block_sum.wlt
else
  show warplens trace -i reg_trace --trace-format wlt -o "$output" -- "$example"
  show warplens info "$output"/*.wlt
fi

status=0
native_output=$("$race_example" racy 2>&1) || status=$?
if ((status == no_gpu_status)); then
  printf '\nLooking for the race in traces recorded on an H100 (%s).\n' "$native_output"
  show_race warplens analyze data-race examples/recorded/tiles_racy.wlt
  show warplens analyze data-race examples/recorded/tiles_fixed.wlt
else
  printf '\n$ %s racy\n%s\n' "$race_example" "$native_output"
  show_race warplens check -- "$race_example" racy
  show warplens check -- "$race_example" fixed
fi
