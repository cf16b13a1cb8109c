#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "rewrite/channel.h"
#include "runtime/launch_trace.h"

namespace warplens::runtime {

/// One traced launch, or all the traced nodes of one graph launch.
struct Submission {
  struct Member {
    std::shared_ptr<LaunchTrace> trace;  ///< Null if its records are to be discarded.
    uint32_t slot = 0;                   ///< Which of the control blocks is its own.
    bool conditional = false;            ///< It may rightly never run.
    uint32_t tag = 0;                    ///< Given by the drain.
  };

  std::vector<Member> members;

  // The GPU fills these, in stream order after the launch, and the mark last.
  rewrite::ControlBlock* controls_after = nullptr;
  rewrite::RingState* rings_after = nullptr;
  uint32_t* mark = nullptr;

  /// Set by the GPU just before the launch, if a watchdog needs to tell it from a queued one.
  uint32_t* start_mark = nullptr;
  CUstream stream = nullptr;

  /// Set before the mark is enqueued, when the driver refused the launch.
  std::atomic<bool> refused = false;

  /// What the GPU may use until the mark is set.
  std::vector<std::shared_ptr<const void>> resources;

  bool is_running() const {
    return start_mark && std::atomic_ref(*start_mark).load() != 0 && !left_the_gpu();
  }
  bool left_the_gpu() const { return std::atomic_ref(*mark).load(std::memory_order_acquire) != 0; }
};

}  // namespace warplens::runtime
