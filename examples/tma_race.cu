// A block computes tiles in shared memory and has the TMA engine copy each one out.
// The racy kernel fills the tile again without waiting for the copy to have read it. The copy is
// nearly always quick enough, so the results are right and tests pass.
// Usage: tma_race racy|fixed
#include <cuda_runtime.h>

#include <cstdio>
#include <cuda/ptx>
#include <string_view>

namespace ptx = cuda::ptx;

constexpr int kThreads = 128;
constexpr int kTiles = 4;
constexpr int kNoGpuStatus = 77;

__device__ __forceinline__ void write_tiles(int* out, bool wait_for_copy) {
  __shared__ alignas(128) int tile[kThreads];
#pragma unroll 1
  for (int n = 0; n < kTiles; ++n, out += kThreads) {
    __nanosleep(20'000);  // Stands for the work that gives the next value.
    tile[threadIdx.x] = n * kThreads + threadIdx.x;
    ptx::fence_proxy_async(ptx::space_shared);
    __syncthreads();
    if (threadIdx.x == 0) {
      ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, out, tile, sizeof tile);
      ptx::cp_async_bulk_commit_group();
      if (wait_for_copy) ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>{});
    }
    __syncthreads();
  }
  if (threadIdx.x == 0) ptx::cp_async_bulk_wait_group(ptx::n32_t<0>{});
}

extern "C" __global__ void tiles_racy(int* out) { write_tiles(out, false); }
extern "C" __global__ void tiles_fixed(int* out) { write_tiles(out, true); }

int main(int argc, char** argv) {
  const std::string_view twin = argc == 2 ? argv[1] : "";
  if (twin != "racy" && twin != "fixed") {
    std::fprintf(stderr, "usage: tma_race racy|fixed\n");
    return 2;
  }
  int major = 0;
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
  if (major != 9) {
    std::fprintf(stderr, "tma_race: this needs a Hopper GPU\n");
    return kNoGpuStatus;
  }

  int values[kTiles * kThreads] = {};
  int* out = nullptr;
  cudaMalloc(&out, sizeof values);
  (twin == "racy" ? tiles_racy : tiles_fixed)<<<1, kThreads>>>(out);
  cudaMemcpy(values, out, sizeof values, cudaMemcpyDeviceToHost);

  int wrong = 0;
  for (int i = 0; i < kTiles * kThreads; ++i) wrong += values[i] != i;
  std::printf("tma_race: %d of %d values are wrong\n", wrong, kTiles * kThreads);
  return wrong == 0 ? 0 : 1;
}
