// Register reallocation and an asynchronous matrix product, which exist on sm_90a alone.
#include <cstdint>

extern "C" __global__ void __launch_bounds__(384, 1)
    warpgroups(float* out, uint64_t a, uint64_t b, int steps) {
  if (threadIdx.x < 128) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
    out[threadIdx.x] = 0;
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
    float sum[4] = {};
    for (int i = 0; i < steps; ++i) {
      asm volatile("wgmma.fence.sync.aligned;");
      asm volatile(
          "wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, "
          "0, 0;"
          : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
          : "l"(a + i), "l"(b + i));
      asm volatile("wgmma.commit_group.sync.aligned;");
      asm volatile("wgmma.wait_group.sync.aligned 0;");
    }
    out[threadIdx.x] = sum[0] + sum[1] + sum[2] + sum[3];
  }
}
