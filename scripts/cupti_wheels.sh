#!/usr/bin/env bash
# Installs NVIDIA's CUPTI wheels of CUDA 12 and 13 into .deps/cupti/cu12 and cu13, once. The tests
# of the doctor and of FindCUPTI.cmake check them as they come.
set -euo pipefail
cd "$(dirname "$0")/.."

install_into() {
  local folder=.deps/cupti/$1 staging
  shift
  [[ -d $folder ]] && return
  mkdir -p .deps/cupti
  staging=$(mktemp -d "$folder.XXXXXX")
  if ! .deps/venv/bin/python -m pip install --quiet --disable-pip-version-check --no-deps \
    --target "$staging" "$@"; then
    rm -rf "$staging"
    return 1
  fi
  # Another test process may have been quicker.
  mv -T "$staging" "$folder" 2>/dev/null || rm -rf "$staging"
}

install_into cu12 nvidia-cuda-cupti-cu12==12.8.90 nvidia-cuda-runtime-cu12==12.8.90
install_into cu13 nvidia-cuda-cupti==13.0.85 nvidia-cuda-runtime==13.0.96
