// In the launch cases, every thread of a launch stores one value, its mark, and nothing else to
// global memory. The program announces each launch; the test looks for a trace file to match.
#pragma once

#include <mutex>

#include "case.cuh"

KERNEL void mark(uint32_t* slots, uint32_t value);

class Marks {
 public:
  static constexpr uint32_t kSlots = 256;

  uint32_t* slots() const { return slots_.data(); }

  /// Announces a launch of `kernel` in which `threads` threads store `value` in its slot.
  void expect(const char* kernel, uint32_t value, uint32_t threads = 32) {
    std::printf("MARK %s %u %u\n", kernel, value, threads);
    const std::lock_guard lock(mutex_);
    expected_.at(value) = value;
  }

  void launch(uint32_t value, cudaStream_t stream = nullptr) {
    mark<<<1, 32, 0, stream>>>(slots(), value);
    CHECK(cudaGetLastError());
    expect("mark", value);
  }

  void verify() const {
    EXPECT(slots_.holds([&](size_t i) { return expected_[i]; }));
  }

 private:
  DeviceArray<uint32_t> slots_{kSlots};
  std::mutex mutex_;
  std::vector<uint32_t> expected_ = std::vector<uint32_t>(kSlots);
};

/// The parameters of mark(), in the two forms that launches take.
struct MarkArguments {
  MarkArguments(const Marks& marks, uint32_t mark_value)
      : slots(marks.slots()), value(mark_value) {}
  MarkArguments(const MarkArguments&) = delete;

  static constexpr size_t kPackedBytes = sizeof(uint32_t*) + sizeof(uint32_t);

  uint32_t* slots;
  uint32_t value;
  void* pointers[2] = {&slots, &value};
};

inline cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

inline CUresult launch_warp(CUfunction function, void** pointers, void** extra = nullptr) {
  return DRIVER(cuLaunchKernel)(function, 1, 1, 1, 32, 1, 1, 0, nullptr, pointers, extra);
}
