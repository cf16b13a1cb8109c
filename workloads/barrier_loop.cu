// Each block rotates its words of global memory by way of shared memory, adding one each round.
// More rounds make a longer run that touches no more memory.
// Usage: barrier_loop [rounds] [launches]
#include "common.cuh"

constexpr int kBlocks = 128;
constexpr int kThreads = 256;

__global__ void barrier_loop(unsigned* sums, int rounds) {
  __shared__ unsigned cells[kThreads];
  unsigned* const own = sums + blockIdx.x * kThreads;
  for (int round = 0; round < rounds; ++round) {
    cells[threadIdx.x] = own[(threadIdx.x + 1) % kThreads];
    __syncthreads();
    own[threadIdx.x] = cells[(threadIdx.x + 32) % kThreads] + 1;
    __syncthreads();
  }
}

int main(int argc, char** argv) {
  const int rounds = positive_arg(argc, argv, 1, 200);
  const int launches = positive_arg(argc, argv, 2, 1);

  std::vector<unsigned> sums(kBlocks * kThreads);
  for (unsigned i = 0; i < sums.size(); ++i) sums[i] = i % kThreads;
  unsigned* device_sums = to_device(sums);
  const Timing timing =
      time_launches(launches, [&] { barrier_loop<<<kBlocks, kThreads>>>(device_sums, rounds); });
  to_host(sums, device_sums);
  CHECK(cudaFree(device_sums));

  const unsigned steps = static_cast<unsigned>(rounds) * launches;
  bool correct = true;
  for (unsigned i = 0; i < sums.size(); ++i)
    correct &= sums[i] == (i + 33 * steps) % kThreads + steps;
  return report("barrier_loop", rounds, launches, timing, correct);
}
