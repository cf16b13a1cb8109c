// The barrier for a grid that Numba uses: a call into the device runtime, which calls the driver.
#include "../case.cuh"

constexpr int kBlocks = 4, kThreads = 64, kWords = kBlocks * kThreads;

template <bool kWaitsForReaders>
__device__ void reverse(uint32_t* words) {
  const int me = blockIdx.x * kThreads + threadIdx.x;
  const auto grid = cudaCGGetIntrinsicHandle(cudaCGScopeGrid);
  words[me] = me;
  cudaCGSynchronize(grid, 0);
  const uint32_t opposite = words[kWords - 1 - me];  // @read
  if (kWaitsForReaders) cudaCGSynchronize(grid, 0);
  words[me] = opposite;  // @write
}

KERNEL void reverse_fixed(uint32_t* words) { reverse<true>(words); }
KERNEL void reverse_racy(uint32_t* words) { reverse<false>(words); }

bool reverses(void (*kernel)(uint32_t*)) {
  DeviceArray<uint32_t> words(kWords);
  uint32_t* data = words.data();
  void* arguments[] = {&data};
  CHECK(cudaLaunchCooperativeKernel(kernel, kBlocks, kThreads, arguments));
  return words.holds([](size_t i) { return kWords - 1 - i; });
}

CASE(reverse_fixed) { EXPECT(reverses(reverse_fixed)); }
CASE(reverse_racy) { reverses(reverse_racy); }
