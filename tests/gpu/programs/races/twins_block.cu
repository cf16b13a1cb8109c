// Races inside one CTA, between ordinary accesses.
#include "twins.cuh"

template <bool Racy>
DEV void lane_0_arrives(const Global& g, u32 t) {
  __shared__ u32 cells[32];
  __shared__ u64 ready;
  if (t == 0) mbar_init(&ready, 1);
  __syncthreads();
  if (t < 32) {
    cells[t] = own_value();  // @a
    if (!Racy) __syncwarp();
    if (t == 0) mbar_arrive(&ready);
  } else {
    wait_phase(Patience(), &ready, 0);
    keep(g, cells[t - 32]);  // @b
  }
}
TWINS(lane_0_arrives, 1, 64)

template <bool Racy>
DEV void half_warp_masks(const Global& g, u32 t) {
  __shared__ u32 cells[32];
  cells[t] = own_value();  // @a
  __syncwarp(t < 16 ? 0x0000ffff : 0xffff0000);
  keep(g, cells[t ^ (Racy ? 16 : 1)]);  // @b
}
TWINS(half_warp_masks, 1, 32)

template <bool Racy>
DEV void syncwarp_in_two_branches(const Global& g, u32 t) {
  __shared__ u32 cells[16];
  if (t < 16) {
    cells[t] = churn(own_value(), 20);  // @a
    __syncwarp(Racy ? 0x0000ffff : ~0u);
  } else {
    __syncwarp(Racy ? 0xffff0000 : ~0u);
    keep(g, cells[t - 16]);  // @b
  }
}
TWINS(syncwarp_in_two_branches, 1, 32)

template <bool Racy>
DEV void barrier_after_exits(const Global& g, u32 t) {
  __shared__ u32 cells[64];
  if (t >= 64) return;
  if (Racy) __syncthreads();
  cells[t] = own_value();  // @a
  if (!Racy) __syncthreads();
  keep(g, cells[t ^ 32]);  // @b
}
TWINS(barrier_after_exits, 1, 128)

template <bool Racy>
DEV void counting_barrier(const Global& g, u32 t) {
  __shared__ u32 cells[64];
  cells[t] = own_value();  // @a
  const u32 count = Racy ? __popc(__ballot_sync(~0u, t % 3)) : __syncthreads_count(t % 3);
  keep(g, count + cells[t ^ 32]);  // @b
}
TWINS(counting_barrier, 1, 64)

template <bool Racy>
DEV void volatile_flag(const Global& g, u32 t) {
  __shared__ u32 message;
  __shared__ volatile u32 flag;
  if (t == 0) flag = message = 0;
  __syncthreads();
  if (t == 0) {
    message = own_value();  // @a
    if (!Racy) __threadfence_block();
    flag = 1;
  } else if (t == 32) {
    Patience().until([&] { return flag != 0; });
    if (!Racy) __threadfence_block();
    keep(g, message);  // @b
  }
}
TWINS(volatile_flag, 1, 64)

// On shared memory, a floating-point atomicAdd is a loop around a compare-and-swap.
template <bool Racy>
DEV void float_atomics(const Global& g, u32 t) {
  __shared__ float sum;
  if (t == 0) sum = 0;
  __syncthreads();
  if (Racy && t == 0) sum = -1;  // @a
  atomicAdd(&sum, t + 1.0f);     // @b
  __syncthreads();
  keep(g, sum);
}
TWINS(float_atomics, 1, 64)

template <bool Racy>
DEV void histogram(const Global& g, u32 t) {
  __shared__ u32 bins[32];
  if (t < 32) bins[t] = 0;  // @a
  if (!Racy) __syncthreads();
  atomicAdd(&bins[t * 7 % 32], 1);  // @b
  __syncthreads();
  if (t < 32) atomicAdd(&g.data[t], bins[t]);
}
TWINS(histogram, 2, 128)

template <bool Racy>
DEV void in_graph(const Global& g, u32 t) {
  __shared__ u32 cells[64];
  cells[t] = own_value();  // @a
  if (!Racy) __syncthreads();
  g.data[t] += cells[t ^ 32];  // @b
}
TWINS(in_graph, 1, 64, 1, Start::kInGraph)

template <bool Racy>
DEV void global_reload(const Global& g, u32 t) {
  g.data[t] = own_value();  // @a
  if (!Racy) __syncthreads();
  keep(g, g.data[t ^ 32]);  // @b
}
TWINS(global_reload, 1, 64)

template <bool Racy>
DEV void byte_neighbours(const Global& g, u32 t) {
  __shared__ uint8_t bytes[64];
  const u32 own = t % 32 * 2 + t / 32;
  reinterpret_cast<uint8_t*>(g.data)[own] = t;
  bytes[Racy && t == 63 ? own - 1 : own] = t;  // @a
  __syncthreads();
  keep(g, bytes[t]);
}
TWINS(byte_neighbours, 1, 64)

static __device__ __noinline__ void put(u32* cell, u32 value) {
  *cell = value;  // @a
}
static __device__ __noinline__ u32 get(const u32* cell) {
  // A plain load would be moved to the callers.
  u32 value;
  PTX("ld.u32 %0, [%1];" : "=r"(value) : "l"(cell));  // @b
  return value;
}

// Every thread's local array has the same generic address, which is no race.
DEV void through_generic_pointers(const Global& g, u32 t, bool shared_race, bool global_race) {
  __shared__ u32 cells[64];
  u32 local[2];
  put(&local[t % 2], own_value());
  put(&cells[t], get(&local[t % 2]));
  if (!shared_race) __syncthreads();
  put(&g.data[t], get(&cells[t ^ 32]));
  if (!global_race) __syncthreads();
  keep(g, get(&g.data[t ^ 32]));
}
template <bool Racy>
DEV void generic_shared(const Global& g, u32 t) {
  through_generic_pointers(g, t, Racy, false);
}
template <bool Racy>
DEV void generic_global(const Global& g, u32 t) {
  through_generic_pointers(g, t, false, Racy);
}
TWINS(generic_shared, 1, 64)
TWINS(generic_global, 1, 64)

DEV void store_matrix(void* row, u32 value) {
  PTX("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%0], {%1};" ::"r"(saddr(row)), "r"(value));
}
DEV u32 load_matrix(const void* row) {
  u32 value;
  PTX("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(value) : "r"(saddr(row)));
  return value;
}

template <bool Racy>
DEV void matrix_handoff(const Global& g, u32 t) {
  __shared__ uint4 rows[2][8];
  store_matrix(&rows[t / 32][t % 8], own_value());  // @a
  if (!Racy) __syncthreads();
  keep(g, load_matrix(&rows[t / 32 ^ 1][t % 8]));  // @b
}
TWINS(matrix_handoff, 1, 64)

// One matrix takes its rows from the first eight lanes alone.
template <bool Racy>
DEV void matrix_rows(const Global& g, u32 t) {
  __shared__ uint4 rows[32];
  if (t < 32) rows[t] = {};
  __syncthreads();
  if (t < 32) keep(g, load_matrix(&rows[t]));  // @a
  if (t == 32) rows[Racy ? 7 : 8].w = 1;       // @b
}
TWINS(matrix_rows, 1, 64)
