// Kernels that time one instruction with the GPU's own clock. Each is found by its text.
#include <string>

#include "case.cuh"

namespace {

constexpr unsigned kCtas = 4, kWarps = 12, kVisits = 4;

__device__ uint64_t clock_ns() {
  uint64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)::"memory");
  return now;
}

__device__ unsigned shared_address(const void* pointer) {
  return __cvta_generic_to_shared(pointer);
}

/// The only STS.U8 of its kernel.
__device__ void time_stores(uint64_t* elapsed) {
  __shared__ volatile uint8_t cells[32 * kWarps];
  const unsigned thread = threadIdx.x + blockDim.x * threadIdx.y;
#pragma unroll 1
  for (unsigned visit = 0; visit < kVisits; ++visit) {
    const uint64_t start = clock_ns();
    asm volatile("st.volatile.shared.u8 [%0], %1;" ::"r"(
                     shared_address(const_cast<uint8_t*>(cells + thread))),
                 "r"(visit)
                 : "memory");
    const uint64_t end = clock_ns();
    if (thread % 32 == 0)
      elapsed[(blockIdx.x * kWarps + thread / 32) * kVisits + visit] = end - start;
  }
}

void report_all(const std::string& name, const DeviceArray<uint64_t>& values) {
  const std::vector<uint64_t> all = values.read();
  for (size_t i = 0; i < all.size(); ++i) report_fact((name + std::to_string(i)).c_str(), all[i]);
}

}  // namespace

KERNEL void timed_stores(uint64_t* elapsed) { time_stores(elapsed); }
KERNEL void __cluster_dims__(2) timed_cluster_stores(uint64_t* elapsed) { time_stores(elapsed); }

// These two give the time until the warp went on, the time until the data came, and the data.

KERNEL void timed_bulk_copy(const uint32_t* in, uint64_t* out) {
  __shared__ __align__(16) uint32_t tile[4];
  __shared__ uint64_t full;
  asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(shared_address(&full))
               : "memory");
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 16;" ::"r"(shared_address(&full))
               : "memory");
  const uint64_t start = clock_ns();
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 16, [%2];" ::
          "r"(shared_address(tile)),
      "l"(in), "r"(shared_address(&full))
      : "memory");
  const uint64_t issued = clock_ns();
  for (unsigned done = 0; done == 0;) {
    asm volatile(
        "{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
        : "=r"(done)
        : "r"(shared_address(&full))
        : "memory");
  }
  out[1] = clock_ns() - start;
  out[0] = issued - start;
  out[2] = tile[3];
}

KERNEL void timed_async_copy(const uint32_t* in, uint64_t* out) {
  __shared__ __align__(16) uint32_t tile[4];
  const uint64_t start = clock_ns();
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16; cp.async.commit_group;" ::"r"(
                   shared_address(tile)),
               "l"(in)
               : "memory");
  const uint64_t issued = clock_ns();
  asm volatile("cp.async.wait_group 0;" ::: "memory");
  out[1] = clock_ns() - start;
  out[0] = issued - start;
  out[2] = tile[3];
}

// The first launch also waits for its code and its pages.
template <class Kernel>
static void run_stores(Kernel kernel) {
  const DeviceArray<uint64_t> elapsed(kCtas * kWarps * kVisits);
  for (int launch = 0; launch < 2; ++launch) kernel<<<kCtas, dim3(48, 8)>>>(elapsed.data());
  report_all("ns", elapsed);
}

template <class Kernel>
static void run_copy(Kernel kernel, const std::string& name) {
  const DeviceArray<uint32_t> in(4, [](size_t i) { return 7 * i; });
  const DeviceArray<uint64_t> out(3);
  for (int launch = 0; launch < 2; ++launch) kernel<<<1, 1>>>(in.data(), out.data());
  EXPECT(out.read()[2] == 21);
  report_all(name, out);
}

CASE(timed_stores) { run_stores(timed_stores); }
CASE(timed_cluster_stores) { run_stores(timed_cluster_stores); }
CASE(timed_bulk_copy) { run_copy(timed_bulk_copy, "bulk"); }
CASE(timed_async_copy) { run_copy(timed_async_copy, "async"); }
