// A cluster of two CTAs and its mutants, each with one change to its ordering.
// Each CTA multicasts half of every tile to both, and consumers free a slot in both. Then the CTAs
// exchange sums twice: pushed under an mbarrier, and pulled under the cluster's barrier.
// tests/gpu/races/mutants.py has the verdicts.
#include "harness.cuh"

// clang-format off
#define MUTANTS(X)                                                                                 \
  X(original) X(no_init_fence) X(no_start_barrier) X(start_barrier_cta) X(start_barrier_relaxed)   \
  X(no_empty_wait) X(empty_wait_cta) X(no_full_wait) X(full_wait_cta)                              \
  X(no_proxy_fence) X(no_syncwarp) X(release_early) X(release_own_only) X(release_cta)             \
  X(release_relaxed) X(post_early) X(post_cta) X(post_relaxed)                                     \
  X(no_post_wait) X(post_wait_cta) X(post_wait_relaxed)                                            \
  X(no_total_barrier) X(total_barrier_cta) X(total_barrier_relaxed) X(total_barrier_early)         \
  X(no_exit_barrier) X(exit_barrier_cta) X(exit_barrier_relaxed)
// clang-format on

namespace {

#define ENUMERATOR(name) name,
enum Mutant { MUTANTS(ENUMERATOR) };

constexpr u32 kBlocks = 4, kConsumers = 64, kThreads = kConsumers + 32, kSlots = 2, kTiles = 6;

struct Storage {
  u32 ring[kSlots][2][kConsumers];
  u32 inbox[kConsumers], total[kConsumers];
  u64 full[kSlots], empty[kSlots], posted;
};

constexpr __device__ Order order_of(bool cta, bool relaxed = false) {
  return cta ? Order::kCta : relaxed ? Order::kRelaxed : Order::kCluster;
}

DEV void multicast(void* target, const CUtensorMap& map, int row, u64* barrier) {
  PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(saddr(target)),
      "l"(&map), "r"(0), "r"(row), "r"(saddr(barrier)), "h"(u16{3}));
}

template <Mutant M>
DEV void produce(Storage& s, const CUtensorMap& map) {
  constexpr Order order = order_of(M == empty_wait_cta);
  const Patience patience;
  const u32 rank = cluster_rank();
#pragma unroll 1
  for (u32 n = 0; n < kTiles; ++n) {
    const u32 slot = n % kSlots, row = (blockIdx.x / 2 * kTiles + n) * 2 + rank;
    if (M != no_empty_wait) wait_phase<order>(patience, &s.empty[slot], (n / kSlots & 1) ^ 1);
    mbar_arrive_expect(&s.full[slot], sizeof s.ring[0]);
    multicast(s.ring[slot][rank], map, row, &s.full[slot]);  // @load
  }
}

template <Mutant M>
DEV void release(Storage& s, u32 slot) {
  constexpr Order order = order_of(M == release_cta, M == release_relaxed);
  const u32 lane = threadIdx.x % 32;
  if (M != no_proxy_fence) fence_proxy_async();
  if (M != no_syncwarp) __syncwarp();
  if (M == release_own_only ? lane == cluster_rank() : lane < 2) {
    arrive_at<order>(&s.empty[slot], lane);
  }
}

template <Mutant M>
DEV u32 consume(Storage& s, const Patience& patience) {
  constexpr Order order = order_of(M == full_wait_cta);
  const u32 t = threadIdx.x;
  u32 sum = cluster_rank();
#pragma unroll 1
  for (u32 n = 0; n < kTiles; ++n) {
    const u32 slot = n % kSlots;
    if (M != no_full_wait) wait_phase<order>(patience, &s.full[slot], n / kSlots & 1);
    if (M == release_early) release<M>(s, slot);
    sum = sum * 3 + (s.ring[slot][0][t] ^ s.ring[slot][1][t]);  // @read
    if (M != release_early) release<M>(s, slot);
  }
  return sum;
}

template <Mutant M>
DEV u32 exchange(Storage& s, const Patience& patience, u32 sum) {
  constexpr Order post = order_of(M == post_cta, M == post_relaxed);
  constexpr Order wait = order_of(M == post_wait_cta, M == post_wait_relaxed);
  const u32 t = threadIdx.x, peer = cluster_rank() ^ 1;
  if (M == post_early) arrive_at<post>(&s.posted, peer);
  peer_store(peer_addr(&s.inbox[t], peer), sum);  // @post
  if (M != post_early) arrive_at<post>(&s.posted, peer);
  if (M != no_post_wait) wait_phase<wait>(patience, &s.posted, 0);
  return sum + 5 * s.inbox[kConsumers - 1 - t];  // @collect
}

DEV void barrier(bool removed, bool cta, bool relaxed) {
  if (removed) return;
  cta ? __syncthreads() : relaxed ? cluster_sync_relaxed() : cluster_sync();
}

template <Mutant M>
DEV void pipeline(const CUtensorMap& map, u32* out) {
  __shared__ __align__(128) Storage s;
  const Patience patience;
  const u32 t = threadIdx.x;
  if (t == kConsumers) {
    for (u32 slot = 0; slot < kSlots; ++slot) {
      mbar_init(&s.full[slot], 1);
      mbar_init(&s.empty[slot], M == release_own_only ? 2 : 4);
    }
    mbar_init(&s.posted, kConsumers);
    if (M != no_init_fence) mbar_init_fence();
  }
  barrier(M == no_start_barrier, M == start_barrier_cta, M == start_barrier_relaxed);

  u32 sum = 0;
  if (t == kConsumers) produce<M>(s, map);
  if (t < kConsumers) sum = exchange<M>(s, patience, consume<M>(s, patience));
  __syncwarp();

  if (M == total_barrier_early) cluster_sync();
  if (t < kConsumers) s.total[t] = sum;  // @total
  barrier(M == no_total_barrier || M == total_barrier_early, M == total_barrier_cta,
          M == total_barrier_relaxed);
  if (t < kConsumers) {
    const u32 theirs = peer_load(peer_addr(&s.total[t], cluster_rank() ^ 1));  // @pull
    out[blockIdx.x * kConsumers + t] = theirs;
  }
  barrier(M == no_exit_barrier, M == exit_barrier_cta, M == exit_barrier_relaxed);
}

void run(void (*kernel)(CUtensorMap, u32*), bool must_be_right) {
  constexpr u32 kRows = kBlocks * kTiles;
  Buf<u32> in(kRows * kConsumers), out(kBlocks * kConsumers);
  in.randomize(1);
  launch(kernel, kBlocks, kThreads, tensor_map(in.d, kRows, kConsumers, 1, kConsumers), out.d);
  const auto sum = [&](u32 block, u32 t) {
    u32 value = block % 2;
    for (u32 n = 0; n < kTiles; ++n) {
      const u32* tile = &in.h[(block / 2 * kTiles + n) * 2 * kConsumers];
      value = value * 3 + (tile[t] ^ tile[kConsumers + t]);
    }
    return value;
  };
  EXPECT(!must_be_right || out.equals([&](u32 i) {
    const u32 block = i / kConsumers, t = i % kConsumers;
    return sum(block ^ 1, t) + 5 * sum(block, kConsumers - 1 - t);
  }));
}

}  // namespace

#define DEFINE(name)                                                         \
  KERNEL void __cluster_dims__(2) cluster_##name(TENSOR_MAP map, u32* out) { \
    pipeline<name>(map, out);                                                \
  }                                                                          \
  CASE(cluster_##name) { run(cluster_##name, name == original); }
MUTANTS(DEFINE)
