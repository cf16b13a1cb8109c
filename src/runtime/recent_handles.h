// The handles of recent launches, in a table that is read with no lock and no write.
#pragma once

#include <array>
#include <atomic>

#include "runtime/kernel.h"

namespace warplens::runtime {

/// Any thread may find, and one at a time may change it.
class RecentHandles {
 public:
  struct Found {
    const Kernel* kernel = nullptr;  ///< Null if the table cannot tell.
    bool is_log_only = false;        ///< Saves a look at the kernel.
  };

  Found find(CUcontext context, CUfunction handle) const {
    const Entry& entry = entries_[index_of(handle)];
    const uint32_t version = entry.version;
    const Found found{entry.kernel, entry.is_log_only};
    const bool same = entry.handle == handle && entry.context == context;
    return same && version % 2 == 0 && entry.version == version ? found : Found{};
  }

  void put(CUcontext context, CUfunction handle, const Kernel& kernel) {
    entries_[index_of(handle)].set(context, handle, &kernel);
  }

  void clear() {
    for (Entry& entry : entries_) {
      if (entry.kernel) entry.set(nullptr, nullptr, nullptr);
    }
  }

 private:
  static constexpr int kIndexBits = 10;

  /// Aligned, so that it lies in one cache line.
  struct alignas(32) Entry {
    void set(CUcontext new_context, CUfunction new_handle, const Kernel* new_kernel) {
      ++version;
      context = new_context;
      handle = new_handle;
      kernel = new_kernel;
      is_log_only = new_kernel && new_kernel->interest == Interest::kLogOnly;
      ++version;
    }

    std::atomic<uint32_t> version;  ///< Odd during a change.
    std::atomic<bool> is_log_only;
    std::atomic<CUcontext> context;
    std::atomic<CUfunction> handle;
    std::atomic<const Kernel*> kernel;
  };

  static size_t index_of(CUfunction handle) {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    return reinterpret_cast<uintptr_t>(handle) * kGoldenRatio >> (64 - kIndexBits);
  }

  std::array<Entry, 1 << kIndexBits> entries_{};
};

}  // namespace warplens::runtime
