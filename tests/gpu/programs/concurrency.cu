// Several threads, streams, contexts and devices at once.
#include <thread>

#include "marks.cuh"

CASE(threads) {
  constexpr uint32_t kThreads = 8;
  constexpr uint32_t kLaunchesEach = 12;
  Marks marks;
  std::vector<std::thread> threads;
  for (uint32_t thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&marks, thread] {
      const cudaStream_t stream = thread % 2 == 0 ? new_stream() : cudaStreamPerThread;
      for (uint32_t i = 1; i <= kLaunchesEach; ++i)
        marks.launch(thread * kLaunchesEach + i, stream);
      CHECK(cudaStreamSynchronize(stream));
    });
  }
  for (std::thread& thread : threads) thread.join();
  marks.verify();
}

CASE(long_queue) {
  Marks marks;
  for (uint32_t i = 0; i < 1500; ++i) marks.launch(1 + i % 250);
  marks.verify();
}

__device__ __forceinline__ uint64_t now_ns() {
  uint64_t time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

// Marks its own slot only if a second kernel arrives while it waits.
KERNEL void meet(uint32_t* slots, uint32_t value, uint32_t* arrivals) {
  constexpr uint64_t kPatienceNs = 10'000'000'000;
  const uint64_t deadline = now_ns() + kPatienceNs;
  atomicAdd(arrivals, 1);
  while (*static_cast<volatile uint32_t*>(arrivals) < 2) {
    if (now_ns() > deadline) return;
    __nanosleep(200'000);
  }
  slots[value] = value;
}

CASE(streams_that_meet) {
  Marks marks;
  DeviceArray<uint32_t> arrivals(1);
  const cudaStream_t streams[] = {new_stream(), new_stream()};
  for (uint32_t side = 0; side < 2; ++side) {
    meet<<<1, 1, 0, streams[side]>>>(marks.slots(), side + 1, arrivals.data());
    marks.expect("meet", side + 1, 1);
  }
  marks.verify();
}

static CUcontext new_context() {
  CUcontext context = nullptr;
  CHECK(DRIVER(cuCtxCreate)(&context, nullptr, 0, 0));
  return context;
}

CASE(contexts) {
  CHECK(DRIVER(cuInit)(0));
  const CUcontext first = new_context();
  Marks in_first;
  in_first.launch(1);

  const CUcontext second = new_context();
  Marks in_second;
  in_second.launch(2);
  in_second.verify();
  CHECK(DRIVER(cuCtxDestroy)(second));

  CHECK(DRIVER(cuCtxSetCurrent)(first));
  in_first.launch(3);
  in_first.verify();
}

CASE(devices) {
  int count = 0;
  CHECK(cudaGetDeviceCount(&count));
  for (int device = 0; device < count; ++device) {
    CHECK(cudaSetDevice(device));
    Marks marks;
    marks.launch(device + 1);
    marks.verify();
  }
}
