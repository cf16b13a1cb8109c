#!/usr/bin/env bash
# Builds the wheel into FOLDER, tagged with the oldest glibc that its binaries run on.
# usage: wheel.sh FOLDER
set -euo pipefail
folder=$(realpath -m "${1:?usage: wheel.sh FOLDER}")
cd "$(dirname "$0")/.."

readonly python=.deps/venv/bin/python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# With no isolation and -Werror it compiles as `make` does, and so takes every object from ccache.
export CXX=${CXX:-c++} # Python would name g++, which ccache takes for another compiler.
"$python" -m pip wheel --quiet --disable-pip-version-check --no-build-isolation --no-deps \
  --config-settings cmake.define.WARPLENS_WERROR=ON --wheel-dir "$scratch" .
"$python" -m zipfile --extract "$scratch"/*.whl "$scratch/files"
glibc=$(find "$scratch"/files/warplens/{bin,lib} -type f -exec objdump -T {} + |
  grep -oP 'GLIBC_\K2\.\d+' | sort -V | tail -n 1)
name=$("$python" -m wheel tags --remove --platform-tag "manylinux_${glibc/./_}_$(uname -m)" \
  "$scratch"/*.whl)

mkdir -p "$folder"
rm -f "$folder"/warplens-*.whl
mv "$scratch/$name" "$folder"
echo "$folder/$name"
