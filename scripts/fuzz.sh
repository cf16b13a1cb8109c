#!/usr/bin/env bash
# Fuzzes the SASS, cubin and wlt parsers under ASan and UBSan. Needs clang and its libclang-rt, and
# `make test` first for the seeds.
# usage: fuzz.sh [SECONDS_EACH] [FUZZER...]
set -euo pipefail
cd "$(dirname "$0")/.."

readonly build=build-fuzz
readonly seconds=${1:-60}
fuzzers=("${@:2}")
((${#fuzzers[@]})) || fuzzers=(sass cubin wlt)

cmake -S . -B $build -G Ninja -DWARPLENS_FUZZ=ON -DBUILD_TESTING=OFF -DCMAKE_CXX_COMPILER=clang++ \
  -DCMAKE_CXX_FLAGS='-O1 -gline-tables-only -w -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'
cmake --build $build --target "${fuzzers[@]/%/_fuzzer}"

mkdir -p $build/corpus/{sass,cubin,wlt}
cp build/tests/kernels/calls*.sm_{80,90,100}.cubin $build/corpus/cubin
cp src/trace/testdata/*.wlt examples/recorded/*.wlt $build/corpus/wlt
grep -ohP '"\K[^"]* ;(?=")' src/sass/instruction_test.cpp src/rewrite/probes_test.cpp |
  split -l 1 - $build/corpus/sass/seed_

for name in "${fuzzers[@]}"; do
  "$build/bin/${name}_fuzzer" -max_total_time="$seconds" -timeout=10 -verbosity=0 \
    -print_final_stats=1 -artifact_prefix=$build/ "$build/corpus/$name"
done
