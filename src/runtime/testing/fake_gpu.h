// Host threads that play the GPU's part: streams, and warps that follow rewrite/channel.h.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "rewrite/channel.h"

namespace warplens::runtime::fake {

/// What lane `lane` of a warp holds in its `index`th record, so that a torn record shows.
constexpr uint32_t expected_value(uint64_t warp, uint32_t index, uint32_t lane) {
  return static_cast<uint32_t>(warp * 1'000'003 + index * 32 + lane + 1);
}

/// Every fourth record has no payload, so that records fall at every alignment.
constexpr bool has_payload(uint32_t index) { return index % 4 != 3; }

class Warp {
 public:
  /// It gives up waiting for room once `stop` is set.
  Warp(const rewrite::ControlBlock& control, uint32_t cta, uint32_t warp_in_cta,
       const std::atomic<bool>& stop)
      : control_(control), cta_(cta), warp_in_cta_(warp_in_cta), stop_(stop) {}

  void record() { write(true); }

  /// Leaves a payload with no header.
  void die_inside_a_record() { write(false); }

 private:
  void write(bool publish);

  const rewrite::ControlBlock& control_;
  const uint32_t cta_;
  const uint32_t warp_in_cta_;
  const std::atomic<bool>& stop_;
  uint32_t index_ = 0;
};

/// Runs every warp of a grid, on a few threads at once.
void run_grid(const rewrite::ControlBlock& control, uint32_t ctas, uint32_t records_per_warp,
              const std::atomic<bool>& stop);

/// Runs work in order on a thread of its own. Once `stop` is set, work is dropped.
class Queue {
 public:
  explicit Queue(const std::atomic<bool>& stop);

  void push(std::function<void()> work);
  void wait_until_empty();

 private:
  void run(const std::stop_token& ending);

  const std::atomic<bool>& stop_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::function<void()>> work_;
  std::jthread thread_;
};

/// Yields until `done`, which another thread brings about.
template <typename Done>
void spin_until(Done done) {
  while (!done()) std::this_thread::sleep_for(std::chrono::microseconds(50));
}

}  // namespace warplens::runtime::fake
