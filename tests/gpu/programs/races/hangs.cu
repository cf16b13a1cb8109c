// Pairs of kernels of which one never ends. HANGS(name, shape) makes name_buggy and name_fixed from
// the function template above it, in which @hang marks the root wait. No wait has a time limit.
#include "twins.cuh"

#define HANGS(name, ...)                      \
  TWIN(name##_buggy, name<true>, __VA_ARGS__) \
  TWIN(name##_fixed, name<false>, __VA_ARGS__)

// Phase 0 is complete, but the readers ask for the next one.
template <bool Buggy>
DEV void hang_wrong_phase(const Global& g, u32 t) {
  __shared__ u32 cell;
  __shared__ u64 full;
  if (t == 0) {
    mbar_init(&full, 1);
    cell = own_value();
    mbar_arrive(&full);
  }
  __syncthreads();
  if (t < 32) return;
  mbar_wait(&full, Buggy ? 1 : 0);  // @hang
  keep(g, cell);
}
HANGS(hang_wrong_phase, 2, 64)

// Each warp signals only after it has heard from the other.
template <bool Buggy>
DEV void hang_circular(const Global& g, u32 t) {
  __shared__ u64 request, reply;
  if (t == 0) {
    mbar_init(&request, 32);
    mbar_init(&reply, 32);
  }
  __syncthreads();
  if (t < 32) {
    if (!Buggy) mbar_arrive(&request);
    mbar_wait(&reply, 0);  // @hang
    if (Buggy) mbar_arrive(&request);
  } else {
    mbar_wait(&request, 0);  // @hang
    mbar_arrive(&reply);
  }
  keep(g, own_value());
}
HANGS(hang_circular, 2, 64)

// The consumers never give a slot back, so the producer stops at its second lap.
template <bool Buggy>
DEV void hang_slot_never_freed(const Global& g, u32 t) {
  constexpr u32 kStages = 3, kSteps = 8, kConsumers = 64;
  __shared__ __align__(128) u32 slots[kStages][kConsumers];
  __shared__ u64 full[kStages], empty[kStages];
  if (t < kStages) {
    mbar_init(&full[t], 1);
    mbar_init(&empty[t], kConsumers);
    mbar_init_fence();
  }
  __syncthreads();
  if (t == kConsumers) {
#pragma unroll 1
    for (u32 step = 0; step < kSteps; ++step) {
      const u32 slot = step % kStages, lap = step / kStages;
      if (lap > 0) mbar_wait(&empty[slot], (lap - 1) & 1);  // @hang
      mbar_arrive_expect(&full[slot], sizeof slots[0]);
      bulk_load(slots[slot], g.data + step * kConsumers, sizeof slots[0], &full[slot]);
    }
  } else if (t < kConsumers) {
    u32 sum = 0;
#pragma unroll 1
    for (u32 step = 0; step < kSteps; ++step) {
      const u32 slot = step % kStages;
      mbar_wait(&full[slot], step / kStages & 1);  // @also-blocked
      sum += slots[slot][t];
      if (!Buggy) mbar_arrive(&empty[slot]);
    }
    keep(g, sum);
  }
}
HANGS(hang_slot_never_freed, 2, 96)

// Rank 1 skips the second cluster barrier, and waits for what rank 0 sends after it.
template <bool Buggy>
DEV void hang_cluster_skip(const Global& g, u32 t) {
  __shared__ u64 go;
  if (t == 0) {
    mbar_init(&go, 1);
    mbar_init_fence();
  }
  cluster_sync();
  if (cluster_rank() == 0) {
    cluster_sync();  // @hang
    if (t == 0) arrive_at<Order::kCluster>(&go, 1);
  } else {
    if (!Buggy) cluster_sync();
    while (!try_wait<Order::kCluster>(&go, 0)) continue;  // @also-blocked
  }
  keep(g, own_value());
  if (!Buggy) cluster_sync();
}
HANGS(hang_cluster_skip, 2, 32, 2)

// Warp 0 takes a lock in shared memory and leaves with it.
template <bool Buggy>
DEV void hang_lock_kept(const Global& g, u32 t) {
  __shared__ u32 lock, total;
  if (t == 0) {
    lock = 1;
    total = 0;
  }
  __syncthreads();
  if (t == 0) {
    total += own_value();
    __threadfence_block();
    if (!Buggy) atomicExch(&lock, 0);
  } else if (t == 32) {
    while (atomicCAS(&lock, 0, 1) != 0) continue;  // @hang
    __threadfence_block();
    keep(g, total);
  }
}
HANGS(hang_lock_kept, 2, 64)
