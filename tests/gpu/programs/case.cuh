// What the self-checking programs share. A program is a set of named cases; see main.cu.
#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define KERNEL extern "C" __global__

#define CASE(name)                                                    \
  static void case_##name();                                          \
  static const bool registered_##name = add_case(#name, case_##name); \
  static void case_##name()

#define EXPECT(condition) ((condition) ? void() : fail(__FILE__, __LINE__, #condition))
#define CHECK(call) check_status(call, __FILE__, __LINE__)

// A driver function, found at run time so that building needs no libcuda. The inner macro sees
// the versioned name that cuda.h gives it.
#define DRIVER(function) DRIVER_AS(function, function)
#define DRIVER_AS(function, symbol) reinterpret_cast<decltype(&function)>(DRIVER_SYMBOL(symbol))
#define DRIVER_SYMBOL(symbol) driver_symbol(#symbol)

bool add_case(const char* name, void (*body)());
[[noreturn]] void fail(const char* file, int line, const char* what);
void check_status(cudaError_t status, const char* file, int line);
void check_status(CUresult status, const char* file, int line);
void* driver_symbol(const char* name);

/// Prints a number that the test cannot know beforehand, such as an address.
void report_fact(const char* name, uint64_t value);

inline void synchronize() {
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
}

/// Device memory that is never freed, because freeing would synchronise.
template <class T>
class DeviceArray {
 public:
  template <class Element>
  DeviceArray(size_t size, Element element) : size_(size) {
    std::vector<T> host(size);
    for (size_t i = 0; i < size; ++i) host[i] = element(i);
    CHECK(cudaMalloc(&data_, size * sizeof(T)));
    CHECK(cudaMemcpy(data_, host.data(), size * sizeof(T), cudaMemcpyHostToDevice));
    // The copy may still be on its way, and non-blocking streams would not wait for it.
    CHECK(cudaStreamSynchronize(nullptr));
  }

  explicit DeviceArray(size_t size) : DeviceArray(size, [](size_t) { return T{}; }) {}

  T* data() const { return data_; }
  uint64_t address() const { return reinterpret_cast<uint64_t>(data_); }

  std::vector<T> read() const {
    synchronize();
    std::vector<T> host(size_);
    CHECK(cudaMemcpy(host.data(), data_, size_ * sizeof(T), cudaMemcpyDeviceToHost));
    return host;
  }

  template <class Element>
  bool holds(Element element) const {
    const std::vector<T> host = read();
    for (size_t i = 0; i < size_; ++i) {
      const T expected = element(i);
      if (host[i] == expected) continue;
      std::printf("element %zu is %.0f, not %.0f\n", i, static_cast<double>(host[i]),
                  static_cast<double>(expected));
      return false;
    }
    return true;
  }

 private:
  T* data_ = nullptr;
  size_t size_;
};
