// Launches that wait for their log lines. A launch's place in the queue is its id, so one atomic
// operation both counts and queues it.
#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <vector>

#include "runtime/launch_lines.h"

namespace warplens::runtime {

/// Any thread may push, and one at a time may take.
class LaunchQueue {
 public:
  static constexpr uint64_t kCapacity = 1 << 15;

  /// Returns the launch's id, or nothing while the queue is full or closed.
  std::optional<uint64_t> try_push(const LaunchLine& line) { return push(line, ~uint64_t{0}); }
  std::optional<uint64_t> try_push_even_if_closed(const LaunchLine& line) {
    return push(line, ~kClosed);
  }

  /// Appends, in order and with their ids, all launches whose push has returned.
  void take(std::vector<LaunchLine>& lines);

  /// Closing sends launches the long way, on which they can wake the taker.
  void close() { next_ |= kClosed; }
  bool close_if_empty();
  void open() { next_ &= ~kClosed; }

 private:
  static constexpr size_t kCacheLineBytes = 64;
  /// In `next_`, where it makes the queue look full.
  static constexpr uint64_t kClosed = uint64_t{1} << 63;

  /// What a LaunchLine shows, in one cache line.
  struct alignas(kCacheLineBytes) Slot {
    const Kernel* kernel;
    CUstream stream;
    uint64_t checksum;
    Dim3 grid;
    Dim3 block;
    uint32_t dynamic_shared_bytes;
    StackIndex stack;
    bool has_checksum;
    bool in_graph;
    Choice choice;
    std::atomic<uint32_t> filled_for;  ///< stamp() of the id, written last.
  };
  static_assert(sizeof(Slot) == kCacheLineBytes);

  static uint32_t stamp(uint64_t id) { return static_cast<uint32_t>(id + 1); }

  std::optional<uint64_t> push(const LaunchLine& line, uint64_t id_bits) {
    uint64_t next = next_.load(std::memory_order_relaxed);
    do {
      if ((next & id_bits) >= taken_.load(std::memory_order_acquire) + kCapacity) return {};
    } while (!next_.compare_exchange_weak(next, next + 1));
    const uint64_t id = next & id_bits;
    Slot& slot = slots_[id % kCapacity];
    slot.kernel = line.kernel;
    slot.stream = line.stream;
    slot.checksum = line.checksum.value_or(0);
    // Copying whole arrays would make the compiler build `line` on the stack first.
    slot.grid = {line.config.grid[0], line.config.grid[1], line.config.grid[2]};
    slot.block = {line.config.block[0], line.config.block[1], line.config.block[2]};
    slot.dynamic_shared_bytes = line.config.dynamic_shared_bytes;
    slot.stack = line.stack;
    slot.has_checksum = line.checksum.has_value();
    slot.in_graph = line.in_graph;
    slot.choice = line.choice;
    slot.filled_for.store(stamp(id), std::memory_order_release);
    // The taker's core had that memory last, and the next launch should not wait for it.
    __builtin_prefetch(&slots_[(id + 1) % kCapacity], 1);
    return id;
  }

  std::atomic<uint64_t> next_ = 0;
  std::atomic<uint64_t> taken_ = 0;
  std::array<Slot, kCapacity> slots_{};
};

}  // namespace warplens::runtime
