// Kernels that leave a probe no register of its own, or that use registers in unusual ways.
#include "case.cuh"

#ifdef __CUDA_ARCH__
#define ON_DEVICE(pragma) _Pragma(pragma)
#else
#define ON_DEVICE(pragma)
#endif

constexpr int kRounds = 2;

template <int kLive>
__host__ __device__ __forceinline__ uint32_t stir(uint32_t seed, int rounds) {
  uint32_t live[kLive];
  ON_DEVICE("unroll")
  for (int i = 0; i < kLive; ++i) live[i] = seed * (2 * i + 3) + i;
  ON_DEVICE("unroll 1")
  for (int round = 0; round < rounds; ++round) {
    ON_DEVICE("unroll")
    for (int i = 0; i < kLive; ++i) live[i] = live[i] * 5 + live[(i + 7) % kLive];
  }
  uint32_t sum = 0;
  ON_DEVICE("unroll")
  for (int i = 0; i < kLive; ++i) sum = sum * 31 + live[i];
  return sum;
}

template <class Kernel>
static int register_count(Kernel kernel) {
  cudaFuncAttributes attributes;
  CHECK(cudaFuncGetAttributes(&attributes, kernel));
  return attributes.numRegs;
}

KERNEL void __launch_bounds__(64, 1) all_registers(uint32_t* out, int rounds) {
  out[threadIdx.x] = stir<260>(threadIdx.x, rounds);
}

CASE(all_registers) {
  EXPECT(register_count(all_registers) == 255);
  DeviceArray<uint32_t> out(64);
  all_registers<<<1, 64>>>(out.data(), kRounds);
  EXPECT(out.holds([](size_t i) { return stir<260>(i, kRounds); }));
}

KERNEL void __launch_bounds__(1024, 1) full_block(uint32_t* out, int rounds) {
  out[threadIdx.x] = stir<66>(threadIdx.x, rounds);
}

CASE(full_block) {
  EXPECT(register_count(full_block) == 64);
  DeviceArray<uint32_t> out(1024);
  full_block<<<1, 1024>>>(out.data(), kRounds);
  EXPECT(out.holds([](size_t i) { return stir<66>(i, kRounds); }));
}

__host__ __device__ double matrix_a(int row, int k) { return row - 2 * k; }
__host__ __device__ double matrix_b(int k, int column) { return 3 * k + column; }

KERNEL void double_mma(double* out, int repeats) {
  const int group = threadIdx.x / 4;
  const int k = threadIdx.x % 4;
  double even = 0;
  double odd = 0;
  for (int i = 0; i < repeats; ++i) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(even), "+d"(odd)
                 : "d"(matrix_a(group, k)), "d"(matrix_b(k, group)));
  }
  out[2 * threadIdx.x] = even;
  out[2 * threadIdx.x + 1] = odd;
}

CASE(double_mma) {
  constexpr int kRepeats = 5;
  DeviceArray<double> out(64);
  double_mma<<<1, 32>>>(out.data(), kRepeats);
  EXPECT(out.holds([](size_t i) {
    double sum = 0;
    for (int k = 0; k < 4; ++k) sum += matrix_a(i / 8, k) * matrix_b(k, i % 8);
    return kRepeats * sum;
  }));
}
