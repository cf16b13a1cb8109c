// A persistent, warp-specialised GEMM and its mutants, each with one change to its ordering.
// A producer thread feeds three slots by TMA. Two warpgroups multiply with one wgmma group in
// flight, stage each tile in shared memory and write it with a TMA store.
// tests/gpu/races/mutants.py has the verdicts.
#include "harness.cuh"

// clang-format off
#define MUTANTS(X)                                                                                 \
  X(original) X(no_init_fence) X(no_init_barrier)                                                  \
  X(no_empty_wait) X(empty_wait_relaxed) X(no_full_wait) X(full_wait_relaxed)                      \
  X(no_mma_fence) X(no_mma_wait) X(mma_wait_plus_1) X(release_early) X(release_relaxed)            \
  X(no_drain) X(drain_plus_1) X(release_before_drain)                                              \
  X(no_store_wait) X(store_wait_plus_1) X(no_reuse_barrier) X(reuse_barrier_early)                 \
  X(no_proxy_fence) X(proxy_fence_early) X(proxy_fence_global) X(proxy_fence_in_leader)            \
  X(no_staged_barrier) X(staged_barrier_early) X(staged_barrier_warp)                              \
  X(no_final_wait) X(final_wait_read)
// clang-format on

namespace {

#define ENUMERATOR(name) name,
enum Mutant { MUTANTS(ENUMERATOR) };

constexpr u32 kBlocks = 2, kThreads = 384, kTiles = 3, kSlots = 3, kSteps = 4;
constexpr u32 kRows = kBlocks * kTiles * 128, kColumns = 32, kDepth = kSteps * 64;

struct Storage {
  u16 a[kSlots][128 * 64];
  u16 b[kSlots][kColumns * 64];
  float c[2][64 * kColumns];
  u64 full[kSlots], empty[kSlots];
};

template <Mutant M>
DEV void produce(Storage& s, const CUtensorMap& a, const CUtensorMap& b) {
  constexpr Order order = M == empty_wait_relaxed ? Order::kRelaxed : Order::kCta;
  const Patience patience;
#pragma unroll 1
  for (u32 n = 0; n < kTiles * kSteps; ++n) {
    const u32 slot = n % kSlots, row = (blockIdx.x * kTiles + n / kSteps) * 128;
    if (M != no_empty_wait) wait_phase<order>(patience, &s.empty[slot], (n / kSlots & 1) ^ 1);
    mbar_arrive_expect(&s.full[slot], sizeof s.a[0] + sizeof s.b[0]);
    tma_load(s.a[slot], a, row, n % kSteps * 64, &s.full[slot]);  // @load
    tma_load(s.b[slot], b, 0, n % kSteps * 64, &s.full[slot]);    // @load
  }
}

template <Mutant M>
DEV void release(Storage& s, u32 step) {
  if (threadIdx.x % 32 != 0) return;
  u64* const empty = &s.empty[step % kSlots];
  if (M == release_relaxed) {
    PTX("mbarrier.arrive.relaxed.cta.shared::cta.b64 _, [%0];" ::"r"(saddr(empty)));
  } else {
    mbar_arrive(empty);
  }
}

template <Mutant M>
DEV void multiply(Storage& s, const Patience& patience, u32 group, u32 first, Acc& acc) {
  constexpr Order order = M == full_wait_relaxed ? Order::kRelaxed : Order::kCta;
#pragma unroll 1
  for (u32 n = first; n < first + kSteps; ++n) {
    const u32 slot = n % kSlots;
    if (M != no_full_wait) wait_phase<order>(patience, &s.full[slot], n / kSlots & 1);
    __syncwarp();
    if (M != no_mma_fence) wgmma_begin();
    wgmma_k64(acc, s.a[slot] + group * 64 * 64, s.b[slot]);  // @mma
    wgmma_commit();
    if (M != no_mma_wait) wgmma_wait<M == mma_wait_plus_1 ? 2 : 1>();
    if (M == release_early) release<M>(s, n);
    if (M != release_early && n > first) release<M>(s, n - 1);
  }
  if (M == release_before_drain) release<M>(s, first + kSteps - 1);
  __syncwarp();
  if (M != no_drain) wgmma_wait<M == drain_plus_1 ? 1 : 0>();
  if (M != release_early && M != release_before_drain) release<M>(s, first + kSteps - 1);
}

DEV void group_sync(u32 group) {
  __syncwarp();
  PTX("bar.sync %0, 128;" ::"r"(group + 1));
}

template <Mutant M>
DEV void write_tile(Storage& s, const CUtensorMap& c, u32 group, u32 row, Acc& acc) {
  const bool leader = threadIdx.x % 128 == 0;
  if (M == reuse_barrier_early) group_sync(group);
  if (M != no_store_wait && leader) bulk_wait_read<M == store_wait_plus_1 ? 1 : 0>();
  if (M != no_reuse_barrier && M != reuse_barrier_early) group_sync(group);

  if (M == proxy_fence_early) fence_proxy_async();
  if (M == staged_barrier_early) group_sync(group);
  store_acc(s.c[group], acc);  // @stage
  if (M == proxy_fence_global) {
    PTX("fence.proxy.async.global;" ::);
  } else if (M != no_proxy_fence && M != proxy_fence_early && M != proxy_fence_in_leader) {
    fence_proxy_async();
  }
  if (M == staged_barrier_warp) {
    __syncwarp();
  } else if (M != no_staged_barrier && M != staged_barrier_early) {
    group_sync(group);
  }
  if (leader) {
    if (M == proxy_fence_in_leader) fence_proxy_async();
    tma_store(c, row, 0, s.c[group]);  // @store
    bulk_commit();
  }
}

template <Mutant M>
DEV void consume(Storage& s, const CUtensorMap& c, u32 group) {
  const Patience patience;
#pragma unroll 1
  for (u32 tile = 0; tile < kTiles; ++tile) {
    Acc acc = {};
    pin(acc);
    multiply<M>(s, patience, group, tile * kSteps, acc);
    write_tile<M>(s, c, group, (blockIdx.x * kTiles + tile) * 128 + group * 64, acc);
  }
  if (threadIdx.x % 128 != 0 || M == no_final_wait) return;
  M == final_wait_read ? bulk_wait_read<0>() : bulk_wait<0>();
}

template <Mutant M>
DEV void gemm(const CUtensorMap& a, const CUtensorMap& b, const CUtensorMap& c) {
  extern __shared__ __align__(1024) char bytes[];
  Storage& s = *reinterpret_cast<Storage*>(bytes);
  const u32 group = __shfl_sync(~0u, threadIdx.x / 128, 0);
  if (threadIdx.x == 0) {
    for (u32 slot = 0; slot < kSlots; ++slot) {
      mbar_init(&s.full[slot], 1);
      mbar_init(&s.empty[slot], 8);
    }
    if (M != no_init_fence) mbar_init_fence();
  }
  M == no_init_barrier ? __syncwarp() : __syncthreads();
  if (group == 0) {
    PTX("setmaxnreg.dec.sync.aligned.u32 40;" ::);
    if (threadIdx.x == 0) produce<M>(s, a, b);
  } else {
    PTX("setmaxnreg.inc.sync.aligned.u32 232;" ::);
    consume<M>(s, c, group - 1);
  }
}

void run(void (*kernel)(CUtensorMap, CUtensorMap, CUtensorMap), bool must_be_right) {
  Buf<u16> a(kRows * kDepth), b(kColumns * kDepth);
  Buf<float> c(kRows * kColumns);
  a.fill([](u32 i) { return to_bf16(small_int(1, i)); });
  b.fill([](u32 i) { return to_bf16(small_int(2, i)); });
  c.zero();
  CHECK(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Storage)));
  watched([&] {
    kernel<<<kBlocks, kThreads, sizeof(Storage)>>>(tensor_map(a.d, kRows, kDepth, 128, 64),
                                                   tensor_map(b.d, kColumns, kDepth, kColumns, 64),
                                                   tensor_map(c.d, kRows, kColumns, 64, kColumns));
  });
  EXPECT(!must_be_right || c.equals([&](u32 i) {
    return dot_bf16(&a.h[i / kColumns * kDepth], &b.h[i % kColumns * kDepth], kDepth);
  }));
}

}  // namespace

#define DEFINE(name)                                          \
  KERNEL void __launch_bounds__(kThreads, 1)                  \
      gemm_##name(TENSOR_MAP a, TENSOR_MAP b, TENSOR_MAP c) { \
    gemm<name>(a, b, c);                                      \
  }                                                           \
  CASE(gemm_##name) { run(gemm_##name, name == original); }
MUTANTS(DEFINE)
