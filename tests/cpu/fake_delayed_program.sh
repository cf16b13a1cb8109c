#!/bin/sh
# Stands in for a CUDA program and its tracer: it leaves what the tracer would, and then runs the
# shell code in its argument. That can ask `on PC...` whether a replay has those points on.
mkdir -p "$WARPLENS_OUTPUT_DIR"
: >"$WARPLENS_OUTPUT_DIR/cutracer_main.log"
if [ -n "$WARPLENS_DELAY_DUMP_PATH" ]; then
  cat >"$WARPLENS_DELAY_DUMP_PATH" <<END
{"version": "1.0", "delay_ns": $WARPLENS_DELAY_NS,
 "warplens": {"version": 1, "mode": "$WARPLENS_DELAY_MODE", "seed": "$WARPLENS_DELAY_SEED"},
 "kernels": {"k_1": {"kernel_name": "k", "kernel_checksum": "1", "instrumentation_points": {
  "16": {"sass": "STS ;", "on": true, "delay": $WARPLENS_DELAY_NS, "source": [{"file": "k.cu", "line": 7}]},
  "32": {"sass": "LDS ;", "on": false, "delay": $WARPLENS_DELAY_NS}}}}}
END
fi
if [ -n "$WARPLENS_DELAY_RECEIPT" ]; then echo delayed k >>"$WARPLENS_DELAY_RECEIPT"; fi

on() {
  for pc; do
    grep -A1 '"on": true' "$WARPLENS_DELAY_LOAD_PATH" | grep -q "\"pc\": $pc," || return 1
  done
}

eval "$1"
