// Healthy programs that take long enough to be mistaken for hung ones.
#include "harness.cuh"

// The loop touches no memory, so the mode race records nothing of it.
KERNEL void long_loop(u32* out, u64 duration_ns) {
  __shared__ u32 result;
  if (threadIdx.x == 0) {
    for (const u64 start = clock_ns(); clock_ns() - start < duration_ns;) __nanosleep(1'000'000);
    result = 7;
  }
  __syncthreads();
  out[threadIdx.x] = result;
}

CASE(long_loop) {
  const DeviceArray<u32> out(96);
  g_extra_time_s = env_number("CASE_SLOW_S", 30);
  launch(long_loop, 1, 96, out.data(), static_cast<u64>(g_extra_time_s * 1e9));
  EXPECT(out.holds([](size_t) { return 7u; }));
}

// Lanes of the same warp spin while one computes in silence.
KERNEL void long_lane(u32* out, u64 duration_ns) {
  __shared__ volatile u32 is_done;
  is_done = 0;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (const u64 start = clock_ns(); clock_ns() - start < duration_ns;) __nanosleep(1'000'000);
    is_done = 7;
  } else {
    while (is_done == 0) __nanosleep(1000);
  }
  out[threadIdx.x] = 7;
}

CASE(long_lane) {
  const DeviceArray<u32> out(32);
  g_extra_time_s = env_number("CASE_SLOW_S", 15);
  launch(long_lane, 1, 32, out.data(), static_cast<u64>(g_extra_time_s * 1e9));
  EXPECT(out.holds([](size_t) { return 7u; }));
}

KERNEL void sleep_after_launch(u32* out) { out[threadIdx.x] = threadIdx.x; }

CASE(sleep_after_launch) {
  const DeviceArray<u32> out(32);
  sleep_after_launch<<<1, 32>>>(out.data());
  std::this_thread::sleep_for(std::chrono::duration<double>(env_number("CASE_SLOW_S", 30)));
  EXPECT(out.holds([](size_t i) { return static_cast<u32>(i); }));
}

KERNEL void host_flag(const volatile u32* flag, u32* out) {
  if (threadIdx.x == 0) {
    while (*flag == 0) __nanosleep(1000);
  }
  __syncthreads();
  out[threadIdx.x] = 7;
}

CASE(host_flag) {
  const DeviceArray<u32> out(64);
  u32* flag;
  CHECK(cudaHostAlloc(&flag, sizeof *flag, cudaHostAllocMapped));
  *flag = 0;
  host_flag<<<1, 64>>>(flag, out.data());
  std::this_thread::sleep_for(std::chrono::duration<double>(env_number("CASE_SLOW_S", 12)));
  *static_cast<volatile u32*>(flag) = 1;
  watched([] {});
  EXPECT(out.holds([](size_t) { return 7u; }));
}
