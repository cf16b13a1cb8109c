// Grids and loops that are larger than the sample that `check --fast` takes.
#include "harness.cuh"

namespace {

constexpr u32 kBlocks = 100, kThreads = 64, kNoBlock = ~0u;

/// Each thread reads what another warp wrote, after a barrier that one CTA leaves out.
DEV void exchange(u32* out, u32 racy_block) {
  __shared__ volatile u32 words[kThreads];
  words[threadIdx.x] = threadIdx.x + 1;  // @write
  if (blockIdx.x != racy_block) __syncthreads();
  out[blockIdx.x * kThreads + threadIdx.x] = words[threadIdx.x ^ 32];  // @read
}

void run(void (*kernel)(u32*, u32), u32 racy_block) {
  const DeviceArray<u32> out(kBlocks * kThreads);
  watched([&] { kernel<<<kBlocks, kThreads>>>(out.data(), racy_block); });
}

}  // namespace

#define EXCHANGE(name, racy_block)                                \
  KERNEL void name(u32* out, u32 block) { exchange(out, block); } \
  CASE(name) { run(name, racy_block); }

EXCHANGE(race_in_fourth_block, 3)
EXCHANGE(race_in_fifth_block, 4)
EXCHANGE(race_in_fifth_last_block, kBlocks - 5)
EXCHANGE(race_in_fourth_last_block, kBlocks - 4)

KERNEL void repeated(u32* out) { exchange(out, kNoBlock); }

// 50 launches of a large grid and 50 of a small one, then 20 replays of a third shape.
CASE(repeated) {
  const DeviceArray<u32> out(kBlocks * kThreads);
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  repeated<<<2, kThreads, 0, stream>>>(out.data());
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph));
  watched([&] {
    for (int round = 0; round < 50; ++round) {
      for (const u32 blocks : {kBlocks, 8u}) repeated<<<blocks, kThreads, 0, stream>>>(out.data());
    }
    for (int replay = 0; replay < 20; ++replay) CHECK(cudaGraphLaunch(executable, stream));
  });
  EXPECT(out.holds([](size_t i) { return static_cast<u32>(i % kThreads ^ 32) + 1; }));
}

// The first CTA waits for a flag that one in the middle sets late.
KERNEL void silent_setter(u32* flag, u64 duration_ns) {
  if (blockIdx.x == 0) {
    while (atomicAdd(flag, 0) == 0) __nanosleep(100'000);
  } else if (blockIdx.x == gridDim.x / 2) {
    for (const u64 start = clock_ns(); clock_ns() - start < duration_ns;) __nanosleep(1'000'000);
    atomicExch(flag, 1);
  }
}

CASE(silent_setter) {
  const DeviceArray<u32> flag(1);
  g_extra_time_s = env_number("CASE_SLOW_S", 12);
  launch(silent_setter, 16, 1, flag.data(), static_cast<u64>(g_extra_time_s * 1e9));
}
