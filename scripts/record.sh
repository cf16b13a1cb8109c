#!/usr/bin/env bash
# Records the traces of tests/recorded on a Hopper GPU, from a dist.
# usage: record.sh OUTPUT_DIR
set -euo pipefail
dist=$(realpath "$(dirname "$0")/../dist/warplens")
programs=$dist/share/warplens/programs
mkdir -p "$1"
cd "$1"

record() {
  local folder=$1
  shift
  "$dist/bin/warplens" trace -o "$folder" --trace-format zstd --no-dump-cubin --cpu-callstack 0 \
    --mirror-log off "$@" >/dev/null
  rm "$folder"/cutracer_main_*.log
}

for mode in opcode_only reg_trace mem_addr_trace mem_value_trace; do
  record "$mode" -i "$mode" -- "$programs/vecadd" 96 64 1
done
record tma_trace -i tma_trace -- "$programs/tma" tiles bulk im2col
record pipeline -i reg_trace,tma_trace --instr-categories mma,tma --ctas 0 -- \
  "$programs/clean_specialized_gemm" fixed

# Source files are named from the checkout's root, wherever it was built.
sed -i -E 's#"/[^"]*/(workloads|tests)/(gpu/programs/\.\./\.\./)?#"\1/#g' ./*/*.manifest.json
