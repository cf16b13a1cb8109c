// Sums 1024 numbers, a quarter in each block, through shared memory.
#include <cuda_runtime.h>

#include <cstdio>

constexpr int kBlocks = 4;
constexpr int kThreads = 256;
constexpr int kNoGpuStatus = 77;

__global__ void block_sum(int* total) {
  __shared__ int partial[kThreads];
  partial[threadIdx.x] = blockIdx.x * kThreads + threadIdx.x;
  for (unsigned stride = kThreads / 2; stride > 0; stride /= 2) {
    __syncthreads();
    if (threadIdx.x < stride) partial[threadIdx.x] += partial[threadIdx.x + stride];
  }
  if (threadIdx.x == 0) atomicAdd(total, partial[0]);
}

int main() {
  int* device_total = nullptr;
  if (const cudaError_t status = cudaMalloc(&device_total, sizeof(int))) {
    std::fprintf(stderr, "block_sum: %s\n", cudaGetErrorString(status));
    return kNoGpuStatus;
  }
  cudaMemset(device_total, 0, sizeof(int));
  block_sum<<<kBlocks, kThreads>>>(device_total);
  int total = 0;
  cudaMemcpy(&total, device_total, sizeof(int), cudaMemcpyDeviceToHost);

  constexpr int kCount = kBlocks * kThreads;
  constexpr int kExpected = kCount * (kCount - 1) / 2;
  std::printf("block_sum: %d, expected %d\n", total, kExpected);
  return total == kExpected ? 0 : 1;
}
