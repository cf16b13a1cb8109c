// Branches, divergence and a moving stack pointer.
#include <alloca.h>

#include "case.cuh"

constexpr int kThreads = 64;
constexpr uint32_t kSteps = 6;

// A switch statement may become a tree of plain branches, so the jump table is spelled out.
KERNEL void indirect_branch(uint32_t* out, uint32_t steps) {
  uint32_t x = threadIdx.x;
#pragma unroll 1
  for (uint32_t step = 0; step < steps; ++step) {
    asm volatile(
        "{ table: .branchtargets zero, one, two, three;"
        "  brx.idx %1, table;"
        "  zero: mad.lo.u32 %0, %0, 3, 1; bra done;"
        "  one: xor.b32 %0, %0, 0x5a; bra done;"
        "  two: mad.lo.u32 %0, %0, %0, 11; bra done;"
        "  three: shr.u32 %0, %0, 1;"
        "  done: }"
        : "+r"(x)
        : "r"(x % 4));
  }
  out[threadIdx.x] = x;
}

static uint32_t follow_table(uint32_t x) {
  for (uint32_t step = 0; step < kSteps; ++step) {
    const uint32_t outcomes[] = {x * 3 + 1, x ^ 0x5a, x * x + 11, x >> 1};
    x = outcomes[x % 4];
  }
  return x;
}

CASE(indirect_branch) {
  DeviceArray<uint32_t> out(kThreads);
  indirect_branch<<<1, kThreads>>>(out.data(), kSteps);
  EXPECT(out.holds(follow_table));
}

// The two halves of each warp meet from different branches, so the hardware has to gather them.
KERNEL void divergent_warp(uint32_t* out, uint32_t everyone) {
  __shared__ volatile uint32_t mailbox[kThreads];
  const uint32_t thread = threadIdx.x;
  uint32_t result = 0;
  if (thread % 2 == 0) {
    mailbox[thread] = thread * 3;
    __syncwarp(everyone);
    result = __shfl_xor_sync(everyone, thread + 100, 1) + mailbox[thread + 1];
    result += __shfl_xor_sync(0x55555555, thread, 2);
  } else {
    for (uint32_t i = 0; i <= thread % 8; ++i) mailbox[thread] = thread + i;
    __syncwarp(everyone);
    result = __shfl_xor_sync(everyone, thread + 200, 1) * mailbox[thread - 1];
    result += __ballot_sync(0xaaaaaaaa, thread % 4 == 1);
  }
  out[thread] = result;
}

CASE(divergent_warp) {
  DeviceArray<uint32_t> out(kThreads);
  divergent_warp<<<1, kThreads>>>(out.data(), ~0U);
  EXPECT(out.holds([](uint32_t thread) {
    const uint32_t partner = thread ^ 1;
    return thread % 2 == 0 ? (partner + 200) + (partner + partner % 8) + (thread ^ 2)
                           : (partner + 100) * (partner * 3) + 0x22222222;
  }));
}

__host__ __device__ __forceinline__ uint32_t sum_on_stack(uint32_t seed, uint32_t count) {
  auto* slots = static_cast<volatile uint32_t*>(alloca(count * sizeof(uint32_t)));
  for (uint32_t i = 0; i < count; ++i) slots[i] = seed * i + 1;
  uint32_t sum = 0;
  for (uint32_t i = 0; i < count; ++i) sum = sum * 3 + slots[(i + seed) % count];
  return sum;
}

KERNEL void dynamic_stack(uint32_t* out, uint32_t least) {
  out[threadIdx.x] = sum_on_stack(threadIdx.x, least + threadIdx.x % 5);
}

CASE(dynamic_stack) {
  DeviceArray<uint32_t> out(kThreads);
  dynamic_stack<<<1, kThreads>>>(out.data(), 7);
  EXPECT(out.holds([](size_t i) { return sum_on_stack(i, 7 + i % 5); }));
}
