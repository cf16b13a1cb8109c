#!/usr/bin/env bash
# Records the traces of tests/recorded on a Hopper GPU, from a dist.
# The folder `examples` in its output belongs in examples/recorded.
# usage: record.sh OUTPUT_DIR [all|modes|races|hangs]
set -euo pipefail
scripts=$(realpath "$(dirname "$0")")
dist=$(realpath "$scripts/../dist/warplens")
programs=$dist/share/warplens/programs
part=${2:-all}
mkdir -p "$1"
cd "$1"

record() {
  local folder=$1
  shift
  "$dist/bin/warplens" trace -o "$folder" --trace-format zstd --no-dump-cubin --cpu-callstack 0 \
    --mirror-log off "$@" >/dev/null
  rm "$folder"/cutracer_main_*.log
}

record_modes() {
  for mode in opcode_only reg_trace mem_addr_trace mem_value_trace; do
    record "$mode" -i "$mode" -- "$programs/vecadd" 96 64 1
  done
  record tma_trace -i tma_trace -- "$programs/tma" tiles bulk im2col
  record pipeline -i reg_trace,tma_trace --instr-categories mma,tma --ctas 0 -- \
    "$programs/clean_specialized_gemm" fixed

  # Source files are named from the checkout's root, wherever it was built.
  sed -i -E 's#"/[^"]*/(workloads|tests)/(gpu/programs/\.\./\.\./)?#"\1/#g' ./*/*.manifest.json
}

# Leaves FOLDER/KERNEL.wlt for each kernel of the command. Findings are no failure here.
record_races() {
  local folder=$1 saved trace status=0
  shift
  saved=$(mktemp -d)
  CASE_TIMEOUT_S=30 CASE_SLOW_S=0.05 "$dist/bin/warplens" check --save-traces "$saved" -- "$@" \
    >"$saved/output" 2>&1 || status=$?
  if ((status > 1)); then
    cat "$saved/output" >&2
    exit "$status"
  fi
  mkdir -p "$folder"
  while IFS= read -r trace; do
    "$scripts/relative_paths.sh" "$dist/bin/warplens" "$trace"
    mv "$trace" "$folder/${trace##*_iter0_}"
  done < <(find "$saved" -name '*_iter0_*.wlt')
  rm -r "$saved"
}

if [[ $part == all || $part == modes ]]; then
  record_modes
fi
if [[ $part == all || $part == races ]]; then
  kernels=$(PYTHONPATH=$dist/share/warplens python3 -B -c \
    'from tests.gpu.races import corpus; print(*corpus.CORRECT, *corpus.RACY)')
  read -ra cases <<<"$kernels"
  record_races races "$programs/races" "${cases[@]}"
  record_races examples "$programs/tma_race" racy
  record_races examples "$programs/tma_race" fixed
fi
if [[ $part == all || $part == hangs ]]; then
  kernels=$(PYTHONPATH=$dist/share/warplens python3 -B -c \
    'from tests.gpu.races import hangs; print(*hangs.CUDA)')
  read -ra cases <<<"$kernels"
  for kernel in "${cases[@]}"; do
    record_races hangs "$programs/races" "$kernel"
  done
  record_races hangs python3 "$dist/share/warplens/tests/gpu/races/gluon_hang.py" buggy
fi
