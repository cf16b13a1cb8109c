// Races between CTAs, in global memory.
#include <cooperative_groups.h>

#include "twins.cuh"

template <bool Racy>
DEV void two_writers(const Global& g, u32 t) {
  if (t == 0) g.data[Racy ? 0 : blockIdx.x] = own_value();  // @a
}
TWINS(two_writers, 2, 32)

template <bool Racy>
DEV void last_block_sums(const Global& g, u32 t) {
  __shared__ bool last;
  if (t == 0) {
    g.data[blockIdx.x] = own_value();  // @a
    if (!Racy) __threadfence();
    last = atomicAdd(g.flags, 1) == gridDim.x - 1;
    if (!Racy) __threadfence();
  }
  __syncthreads();
  if (last && t < gridDim.x) keep(g, g.data[t]);  // @b
}
TWINS(last_block_sums, 8, 64)

// Every fence is there, but the first ticket comes after none of the others.
template <bool Racy>
DEV void first_block_sums(const Global& g, u32 t) {
  __shared__ bool chosen;
  if (t == 0) {
    g.data[blockIdx.x] = own_value();  // @a
    __threadfence();
    chosen = atomicAdd(g.flags, 1) == (Racy ? 0 : gridDim.x - 1);
    __threadfence();
  }
  __syncthreads();
  if (chosen && t < gridDim.x) keep(g, g.data[t]);  // @b
}
TWINS(first_block_sums, 8, 64)

template <bool Racy>
DEV void grid_barrier(const Global& g, u32) {
  const auto grid = cooperative_groups::this_grid();
  g.data[thread_in_grid()] = own_value();  // @a
  Racy ? __syncthreads() : grid.sync();
  keep(g, g.data[thread_in_grid() ^ 96]);  // @b
  grid.sync();
  g.data[thread_in_grid()] = 0;
}
TWINS(grid_barrier, 4, 64, 1, Start::kCooperative)

template <bool Racy>
DEV void block_scope_atomics(const Global& g, u32 t) {
  keep(g, atomicAdd_block(&g.data[(Racy ? 0 : blockIdx.x * 32) + t % 32], 1));  // @a
}
TWINS(block_scope_atomics, 2, 64)

template <bool Racy>
DEV void block_scope_fence(const Global& g, u32 t) {
  if (t != 0) return;
  if (blockIdx.x == 0) {
    g.data[0] = own_value();  // @a
    Racy ? __threadfence_block() : __threadfence();
    atomicExch(g.flags, 1);
  } else {
    Patience().until([&] { return atomicOr(g.flags, 0) != 0; });
    __threadfence();
    keep(g, g.data[0]);  // @b
  }
}
TWINS(block_scope_fence, 2, 32)

template <bool Racy>
DEV void compare_and_swap_loop(const Global& g, u32 t) {
  if (t % 16 != 0) return;
  if (Racy && thread_in_grid() == 0) g.data[0] = 1000;  // @a
  u32 expected = 0;
  Patience().until([&] {
    const u32 guess = expected;
    expected = atomicCAS(g.data, guess, guess + own_value());  // @b
    return expected == guess;
  });
}
TWINS(compare_and_swap_loop, 2, 64)

// The reader polls for a fifth of a second, which must neither flood nor hide the flag's change.
template <bool Racy>
DEV void long_spin(const Global& g, u32 t) {
  if (blockIdx.x == 0) {
    if (t != 0) return;
    for (const u64 end = clock_ns() + 200'000'000; clock_ns() < end;) __nanosleep(50'000);
    g.data[0] = own_value();  // @a
    Racy ? store_relaxed(g.flags, 1) : store_release(g.flags, 1);
  } else {
    Patience().until([&] { return load_acquire(g.flags) != 0; });
    keep(g, g.data[0]);  // @b
  }
}
TWINS(long_spin, 2, 32)
