// How often each kernel and shape has been chosen, in a table of fixed size.
#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "runtime/kernel.h"

namespace warplens::runtime {

/// Where there is no room it forgets a shape, whose launches are then chosen again. Any thread may
/// call any function.
class ShapeCounts {
 public:
  static constexpr uint32_t kMostLaunches = 0xffff;
  static constexpr size_t kCapacity = 1 << 16;

  explicit ShapeCounts(uint32_t limit);

  /// Takes no lock, writes nothing and reads one cache line of the table.
  bool is_used_up(const Kernel& kernel, const LaunchConfig& config) const {
    const uint64_t hash = hash_of(kernel, config);
    const uint64_t used_up = tag_of(hash) | limit_;
    bool found = false;
    for (const auto& entry : buckets_[hash % kBuckets].entries) {
      found |= entry.load(std::memory_order_relaxed) == used_up;
    }
    return found;
  }

  /// Counts the launch, unless its shape is used up.
  bool try_count(const Kernel& kernel, const LaunchConfig& config);

  void clear();

 private:
  static constexpr size_t kWays = 8;
  static constexpr size_t kBuckets = kCapacity / kWays;

  /// An entry is a tag and a count, or 0. With the bucket's number, 61 bits tell shapes apart.
  struct alignas(64) Bucket {
    std::array<std::atomic<uint64_t>, kWays> entries{};
  };

  static uint64_t tag_of(uint64_t hash) { return hash & ~uint64_t{kMostLaunches}; }

  static uint64_t hash_of(const Kernel& kernel, const LaunchConfig& config) {
    uint64_t hash = 0;
    // Each step is one-to-one, and spreads every bit over the word.
    const auto mix = [&hash](uint64_t word) {
      hash = (hash ^ word) * 0x9e3779b97f4a7c15;
      hash = (hash ^ hash >> 32) * 0xbf58476d1ce4e5b9;
      hash ^= hash >> 29;
    };
    const auto pair = [](uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; };
    mix(reinterpret_cast<uintptr_t>(&kernel));
    for (size_t axis = 0; axis < 3; ++axis) mix(pair(config.grid[axis], config.block[axis]));
    mix(pair(config.cluster[0], config.cluster[1]));
    mix(pair(config.cluster[2], config.dynamic_shared_bytes));
    return hash;
  }

  const uint32_t limit_;
  std::mutex mutex_;
  uint64_t insertions_ = 0;  ///< Since it was last cleared.
  std::array<Bucket, kBuckets> buckets_{};
};

}  // namespace warplens::runtime
