// Cases for the settings that choose launches, and for the histogram.
#include "marks.cuh"

// A toolkit made of wheels has no cuda_profiler_api.h.
extern "C" cudaError_t cudaProfilerStart();
extern "C" cudaError_t cudaProfilerStop();

KERNEL void clocked(long long* cycles, float* values) {
  const long long before = clock64();
  values[threadIdx.x] += 1;
  cycles[threadIdx.x] = clock64() - before;
}

CASE(clocked) {
  const DeviceArray<long long> cycles(64);
  const DeviceArray<float> values(64);
  clocked<<<1, 64>>>(cycles.data(), values.data());
  EXPECT(values.holds([](size_t) { return 1.0f; }));
}

CASE(profiled) {
  Marks marks;
  marks.launch(1);
  CHECK(cudaProfilerStart());
  marks.launch(2);
  CHECK(cudaProfilerStop());
  marks.launch(3);
  CHECK(reinterpret_cast<CUresult (*)()>(driver_symbol("cuProfilerStart"))());
  marks.launch(4);
  marks.verify();
}
