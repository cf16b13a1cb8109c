// A hundred million warp instructions.
#include <fstream>
#include <string>

#include "case.cuh"

constexpr int kThreads = 256;
constexpr uint32_t kSteps = 3300;

// Every warp executes the same instructions, so one block's count gives the whole grid's.
KERNEL void grind(uint32_t* out, uint32_t steps) {
  uint32_t x = threadIdx.x;
#pragma unroll 1
  for (uint32_t i = 0; i < steps; ++i) x = x * 69069 + i;
  out[blockIdx.x * kThreads + threadIdx.x] = x;
}

static uint64_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  uint64_t kibibytes = 0;
  EXPECT(status >> kibibytes);
  return kibibytes * 1024;
}

static void run_grind(int blocks) {
  std::vector<uint32_t> expected(kThreads);
  for (uint32_t thread = 0; thread < kThreads; ++thread) {
    expected[thread] = thread;
    for (uint32_t i = 0; i < kSteps; ++i) expected[thread] = expected[thread] * 69069 + i;
  }
  DeviceArray<uint32_t> out(blocks * kThreads);
  grind<<<blocks, kThreads>>>(out.data(), kSteps);
  EXPECT(out.holds([&](size_t i) { return expected[i % kThreads]; }));
  report_fact("blocks", blocks);
  report_fact("peak_resident_bytes", peak_resident_bytes());
}

CASE(grind_one_block) { run_grind(1); }
CASE(grind_many_blocks) { run_grind(768); }
