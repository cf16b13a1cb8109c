#!/bin/sh
# Stands in for a CUDA program under `warplens diagnose`. The check finds journal.ndjson; every other
# run is the stand-in's that follows.
if [ -n "$WARPLENS_RESULTS_DIR" ]; then
  cp journal.ndjson "$WARPLENS_RESULTS_DIR/process-1"
  [ ! -e slow ] || sleep 600
else
  exec "$@"
fi
