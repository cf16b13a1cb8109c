#include "runtime/launch_queue.h"

#include <thread>

namespace warplens::runtime {

void LaunchQueue::take(std::vector<LaunchLine>& lines) {
  const uint64_t end = next_ & ~kClosed;
  for (uint64_t id = taken_; id < end; ++id) {
    const Slot& slot = slots_[id % kCapacity];
    // Whoever has this id is a few stores from done.
    while (slot.filled_for.load(std::memory_order_acquire) != stamp(id)) std::this_thread::yield();
    lines.push_back({.kernel = slot.kernel,
                     .config = {.grid = slot.grid,
                                .block = slot.block,
                                .dynamic_shared_bytes = slot.dynamic_shared_bytes},
                     .stream = slot.stream,
                     .checksum = slot.has_checksum ? std::optional(slot.checksum) : std::nullopt,
                     .in_graph = slot.in_graph,
                     .choice = slot.choice,
                     .stack = slot.stack,
                     .id = id});
  }
  taken_ = end;
}

bool LaunchQueue::close_if_empty() {
  uint64_t empty = taken_;
  return next_.compare_exchange_strong(empty, empty | kClosed);
}

}  // namespace warplens::runtime
