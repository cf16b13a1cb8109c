#!/usr/bin/env bash
# Serves a small instruction model on loopback, and runs `analyze all --ai` against it. The first
# run installs PyTorch and Transformers into .deps/model and downloads the model. CI does not run it.
# usage: local_model.sh [TRACE...]
# MODEL, THREADS, TOKENS (of the reply), MODEL_ENV and WARPLENS change the defaults below.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")

readonly model=${MODEL:-HuggingFaceTB/SmolLM2-135M-Instruct}
readonly environment=${MODEL_ENV:-$root/.deps/model}
readonly warplens=${WARPLENS:-$root/build/bin/warplens}
readonly start_limit_s=600
(($#)) || set -- "$root/tests/recorded/races/tma_read_before_wait_buggy.wlt"

fail() {
  echo "local_model: $*" >&2
  exit 1
}

[[ -x $warplens ]] || fail "there is no $warplens; run make"
if [[ ! -x $environment/bin/transformers ]]; then
  # PyPI's PyTorch brings gigabytes of CUDA with it.
  if command -v micromamba >/dev/null; then
    micromamba create -y -q -p "$environment" -c conda-forge python=3.12 pip pytorch-cpu
  else
    python3 -m venv "$environment"
  fi
  "$environment/bin/pip" install --quiet 'transformers[serving]==5.23.0' requests pillow
fi

work=$(mktemp -d)
port=$("$environment/bin/python" -c \
  'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
OMP_NUM_THREADS=${THREADS:-1} HF_HUB_DISABLE_TELEMETRY=1 "$environment/bin/transformers" serve \
  "$model" --host 127.0.0.1 --port "$port" --device cpu --dtype float32 >"$work/log" 2>&1 &
server=$!
trap 'kill "$server" 2>/dev/null || true; wait; rm -r "$work"' EXIT

SECONDS=0
until (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do
  if ! kill -0 "$server" 2>/dev/null || ((SECONDS > start_limit_s)); then
    fail "the server did not start: $(tail "$work/log")"
  fi
  sleep 1
done

# The statuses 1 and 3 are verdicts.
"$warplens" analyze all "$@" -o "$work/report.json" --ai --ai-url "http://127.0.0.1:$port/v1" \
  --ai-model "$model" --ai-budget 3000 --ai-max-tokens "${TOKENS:-100}" || (($? != 2))
"$warplens" report "$work/report.json"
"$environment/bin/python" -c \
  'import json, sys; sys.exit(not json.load(sys.stdin)["model_opinion"]["text"])' \
  <"$work/report.json" || fail "the model gave no opinion: $(tail "$work/log")"
