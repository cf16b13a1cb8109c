// Module data that both the host and the kernel change between launches.
#include "case.cuh"

__device__ uint32_t from_host = 1;
__device__ uint32_t to_host = 1000;
__device__ uint32_t* to_host_pointer = &to_host;
static __device__ uint32_t file_local = 20;
__device__ uint32_t large_array[1 << 26];
__managed__ uint32_t managed = 300;
__constant__ uint32_t table[4] = {1, 2, 3, 4};

KERNEL void variables(uint32_t* out, uint32_t index) {
  static uint32_t launches = 7;
  out[0] = from_host;
  out[1] = file_local;
  out[2] = managed;
  out[3] = table[index];
  out[4] = table[3];
  out[5] = launches++;
  *to_host_pointer += 1;
  to_host += 10;
  managed += 1;
  large_array[(1 << 26) - 1] += 5;
}

CASE(variables) {
  DeviceArray<uint32_t> out(6);
  variables<<<1, 1>>>(out.data(), 0);
  EXPECT(out.read() == std::vector<uint32_t>({1, 20, 300, 1, 4, 7}));

  for (uint32_t round = 1; round <= 2; ++round) {
    EXPECT(managed == 300 * round + 1);
    managed = 300 * (round + 1);
    const uint32_t fresh[] = {round + 50, round + 60, round + 70, round + 80};
    CHECK(cudaMemcpyToSymbol(from_host, &fresh[0], sizeof(uint32_t)));
    CHECK(cudaMemcpyToSymbol(file_local, &fresh[1], sizeof(uint32_t)));
    CHECK(cudaMemcpyToSymbolAsync(table, fresh, sizeof fresh));
    variables<<<1, 1>>>(out.data(), round);
    EXPECT(out.read() == std::vector<uint32_t>({fresh[0], fresh[1], 300 * (round + 1), fresh[round],
                                                fresh[3], 7 + round}));
  }

  uint32_t total = 0;
  CHECK(cudaMemcpyFromSymbol(&total, to_host, sizeof total));
  EXPECT(total == 1033);
  CHECK(cudaMemcpyFromSymbol(&total, large_array, sizeof total, sizeof large_array - sizeof total));
  EXPECT(total == 15);
}
