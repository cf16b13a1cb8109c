// One kernel for each form of fence, flag, mbarrier and tensor memory access. They are never run.
#include <cstdint>

#define KERNEL(name) extern "C" __global__ void name(uint32_t* p, uint32_t at, uint32_t n)
#define PTX_KERNEL(name, text) \
  KERNEL(name) { asm volatile("{" text "}" ::"l"(p), "r"(at), "r"(n) : "memory"); }

PTX_KERNEL(fence_cta, "fence.acq_rel.cta;")
PTX_KERNEL(fence_gpu, "fence.sc.gpu;")
PTX_KERNEL(fence_sys, "fence.acq_rel.sys;")
PTX_KERNEL(release_gpu, "st.release.gpu.global.b32 [%0], %2;")
PTX_KERNEL(release_cta, "st.release.cta.global.b32 [%0], %2;")
PTX_KERNEL(reduce_cta, "red.relaxed.cta.global.add.u32 [%0], %2;")
PTX_KERNEL(relay, ".reg .b32 v; ld.acquire.gpu.b32 v, [%0]; st.release.gpu.b32 [%0+4], v;")
PTX_KERNEL(named_barrier, "bar.arrive 1, 64; bar.sync 2, 96;")
PTX_KERNEL(copy_groups,
           "cp.async.ca.shared.global [%1], [%0], 4; cp.async.commit_group; cp.async.wait_group 1;")

KERNEL(spin_global) {
  while (*static_cast<volatile uint32_t*>(p) != n) {
  }
}

KERNEL(spin_acquire) {
  for (uint32_t seen = 0; seen == 0;)
    asm volatile("ld.acquire.gpu.global.b32 %0, [%1];" : "=r"(seen) : "l"(p) : "memory");
}

KERNEL(spin_shared) {
  for (uint32_t seen = 0; seen == 0;)
    asm volatile("ld.volatile.shared.b32 %0, [%1];" : "=r"(seen) : "r"(at) : "memory");
}

KERNEL(search_shared) {
#pragma unroll 1
  for (uint32_t seen = 0; seen == 0; at += 4)
    asm volatile("ld.shared.b32 %0, [%1];" : "=r"(seen) : "r"(at) : "memory");
}

KERNEL(chase_shared) {
#pragma unroll 1
  while (at != 0) asm volatile("ld.shared.b32 %0, [%0];" : "+r"(at)::"memory");
}

PTX_KERNEL(mbarrier_arrive, ".reg .b64 s; mbarrier.arrive.shared.b64 s, [%1];")
PTX_KERNEL(mbarrier_after_copies, "cp.async.mbarrier.arrive.noinc.shared.b64 [%1];")

#if __CUDA_ARCH__ >= 900
PTX_KERNEL(mbarrier_init, "mbarrier.init.shared.b64 [%1], %2;")
PTX_KERNEL(mbarrier_invalidate, "mbarrier.inval.shared.b64 [%1];")
PTX_KERNEL(mbarrier_count, "mbarrier.arrive.shared.b64 _, [%1], %2;")
PTX_KERNEL(mbarrier_no_complete, ".reg .b64 s; mbarrier.arrive.noComplete.shared.b64 s, [%1], %2;")
PTX_KERNEL(mbarrier_drop, "mbarrier.arrive_drop.shared.b64 _, [%1];")
PTX_KERNEL(mbarrier_arrive_expect, "mbarrier.arrive.expect_tx.shared.b64 _, [%1], %2;")
PTX_KERNEL(mbarrier_expect, "mbarrier.expect_tx.shared.b64 [%1], %2;")
PTX_KERNEL(mbarrier_complete, "mbarrier.complete_tx.shared.b64 [%1], %2;")
PTX_KERNEL(mbarrier_remote, "mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%1];")
PTX_KERNEL(mbarrier_track_copies, "cp.async.mbarrier.arrive.shared.b64 [%1];")
PTX_KERNEL(mbarrier_try,
           ".reg .pred q; L: mbarrier.try_wait.parity.shared.b64 q, [%1], %2; @!q bra L;")
PTX_KERNEL(proxy_shared, "fence.proxy.async.shared::cta;")
PTX_KERNEL(proxy_global, "fence.proxy.async.global;")
PTX_KERNEL(proxy_all, "fence.proxy.async;")
PTX_KERNEL(fence_cluster, "fence.acq_rel.cluster;")
PTX_KERNEL(bulk_read_wait, "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 1;")
PTX_KERNEL(bulk_wait, "cp.async.bulk.commit_group; cp.async.bulk.wait_group 1;")
#endif

#if __CUDA_ARCH__ == 1000
// %1 is the address. What is loaded is stored, so that the load stays.
#define TMEM_KERNEL(name, load_shape, store_shape, registers, offset)                     \
  PTX_KERNEL(name, ".reg .b32 r<4>; tcgen05.ld.sync.aligned" load_shape ".b32 " registers \
                   ", [%1]" offset                                                        \
                   "; tcgen05.wait::ld.sync.aligned; tcgen05.st.sync.aligned" store_shape \
                   ".b32 [%1+64]" offset ", " registers ";")

TMEM_KERNEL(tmem_32x32, ".32x32b.x1", ".32x32b.x1", "{r0}", "")
TMEM_KERNEL(tmem_32x32_x4, ".32x32b.x4", ".32x32b.x4", "{r0, r1, r2, r3}", "")
TMEM_KERNEL(tmem_packed, ".32x32b.x2.pack::16b", ".32x32b.x2.unpack::16b", "{r0, r1}", "")
TMEM_KERNEL(tmem_16x64_x2, ".16x64b.x2", ".16x64b.x2", "{r0, r1}", "")
TMEM_KERNEL(tmem_16x128_x2, ".16x128b.x2", ".16x128b.x2", "{r0, r1, r2, r3}", "")
TMEM_KERNEL(tmem_16x256, ".16x256b.x1", ".16x256b.x1", "{r0, r1, r2, r3}", "")
TMEM_KERNEL(tmem_halves, ".16x32bx2.x2", ".16x32bx2.x2", "{r0, r1}", ", 8")
PTX_KERNEL(tmem_commit,
           "tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%1];")
#endif
