// Parameter lists and launch shapes at their limits.
#include "case.cuh"

__device__ uint32_t threads_seen;

KERNEL void no_parameters() { atomicAdd(&threads_seen, 1); }

/// With its pointer, fills kBytes of parameter space.
template <int kBytes>
struct Parameters {
  static constexpr int kWords = (kBytes - sizeof(uint32_t*)) / sizeof(uint32_t);
  uint32_t* out;
  uint32_t words[kWords];
};

template <int kBytes>
__global__ void large_parameters(const __grid_constant__ Parameters<kBytes> parameters) {
  parameters.out[threadIdx.x] = parameters.words[parameters.kWords - 1 - threadIdx.x * 31];
}

template <int kBytes>
static void run_large_parameters() {
  DeviceArray<uint32_t> out(32);
  Parameters<kBytes> parameters{out.data(), {}};
  static_assert(sizeof parameters == kBytes);
  for (int i = 0; i < parameters.kWords; ++i) parameters.words[i] = i * 7;
  large_parameters<<<1, 32>>>(parameters);
  EXPECT(out.holds([](size_t i) { return (Parameters<kBytes>::kWords - 1 - i * 31) * 7; }));
}

CASE(no_parameters) {
  no_parameters<<<2, 48>>>();
  synchronize();
  uint32_t seen = 0;
  CHECK(cudaMemcpyFromSymbol(&seen, threads_seen, sizeof seen));
  EXPECT(seen == 96);
}

// Older toolkits stop at 4096 bytes, and the compiler describes larger lists differently.
CASE(large_parameters) {
  run_large_parameters<4096>();
  run_large_parameters<4352>();
  run_large_parameters<30000>();
}

CASE(no_room_for_a_parameter) { run_large_parameters<32760>(); }

KERNEL void number_threads(uint32_t* out) {
  const uint32_t cta = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
  const uint32_t thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  const uint32_t number = cta * blockDim.x * blockDim.y * blockDim.z + thread;
  out[number] = number;
}

CASE(three_dimensions) {
  DeviceArray<uint32_t> out(4 * 3 * 2 * 7 * 5 * 3);
  number_threads<<<dim3(4, 3, 2), dim3(7, 5, 3)>>>(out.data());
  EXPECT(out.holds([](size_t i) { return i; }));
}
