// Small pairs of kernels that differ in one race. TWINS(name, shape) makes name_racy and name_fixed
// from the function template above it, in which @a and @b mark the two sides of the race.
#pragma once

#include "harness.cuh"

constexpr u32 kWords = 1024, kMapColumns = 32;

/// Each array has kWords words and starts as zeros.
struct Global {
  u32* data;
  u32* flags;
  u32* out;
  const CUtensorMap* map;  ///< Of `data`; a box is one row.
};

enum class Start { kPlain, kCooperative, kInGraph };

struct Shape {
  dim3 blocks;
  u32 threads;
  dim3 cluster = 1;
  Start start = Start::kPlain;
};

void run_twin(void (*kernel)(CUtensorMap, Global), const Shape& shape);

DEV u32 thread_in_grid() {
  return (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
}

/// Differs from thread to thread, and from zero, so that no two writes store the same value.
DEV u32 own_value() { return thread_in_grid() + 1; }

/// Keeps the compiler from dropping the load that gave `value`.
DEV void keep(const Global& g, u32 value) { g.out[thread_in_grid()] = value; }

#define TWIN(kernel, body, ...)                  \
  KERNEL void kernel(TENSOR_MAP map, Global g) { \
    g.map = &map;                                \
    body(g, threadIdx.x);                        \
  }                                              \
  CASE(kernel) { run_twin(kernel, {__VA_ARGS__}); }

#define TWINS(name, ...)                     \
  TWIN(name##_racy, name<true>, __VA_ARGS__) \
  TWIN(name##_fixed, name<false>, __VA_ARGS__)
