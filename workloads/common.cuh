// Helpers shared by the CUDA workloads: error checks, arguments, timing, the result line.
#pragma once

#include <cuda_runtime.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call)                                                                        \
  do {                                                                                     \
    const cudaError_t status = (call);                                                     \
    if (status != cudaSuccess) {                                                           \
      std::fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, cudaGetErrorString(status)); \
      std::exit(2);                                                                        \
    }                                                                                      \
  } while (0)

// The positive integer at argv[index], or `fallback` when it is absent.
inline int positive_arg(int argc, char** argv, int index, int fallback) {
  if (index >= argc) return fallback;
  char* end = nullptr;
  const long value = std::strtol(argv[index], &end, 10);
  if (*end != '\0' || value <= 0 || value > (1L << 30)) {
    std::fprintf(stderr, "argument %d must be an integer in 1..2^30, got '%s'\n", index,
                 argv[index]);
    std::exit(2);
  }
  return static_cast<int>(value);
}

template <typename T>
T* to_device(const std::vector<T>& host) {
  T* device = nullptr;
  CHECK(cudaMalloc(&device, host.size() * sizeof(T)));
  CHECK(cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice));
  return device;
}

template <typename T>
void to_host(std::vector<T>& host, const T* device) {
  CHECK(cudaMemcpy(host.data(), device, host.size() * sizeof(T), cudaMemcpyDeviceToHost));
}

// Lets a reader of the trace tell which address belongs to which matrix.
inline void print_addresses(const void* a, const void* b, const void* c) {
  std::printf("FACT a %p\nFACT b %p\nFACT c %p\n", a, b, c);
}

// Wall time of each launch in milliseconds, synchronisation included. The first one also pays
// for module loading and, under a tracer, for instrumenting the kernel.
using Timing = std::vector<double>;

template <typename Launch>
Timing time_launches(int launches, Launch launch) {
  Timing timing;
  for (int i = 0; i < launches; ++i) {
    const auto start = std::chrono::steady_clock::now();
    launch();
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    const auto elapsed = std::chrono::steady_clock::now() - start;
    timing.push_back(std::chrono::duration<double, std::milli>(elapsed).count());
  }
  return timing;
}

// Prints the result lines and returns the process exit status.
inline int report(const char* name, int size, int launches, const Timing& timing, bool correct) {
  for (const double ms : timing) std::printf("TIME ms=%.4f\n", ms);
  std::printf("RESULT %s size=%d launches=%d first_ms=%.3f last_ms=%.3f check=%s\n", name, size,
              launches, timing.front(), timing.back(), correct ? "PASS" : "FAIL");
  return correct ? 0 : 1;
}
