// A warp's latest synchronisation. No rule reads it: it is there to draw a finding's timeline.
#pragma once

#include <optional>
#include <vector>

#include "analysis/race/clock.h"

namespace warplens::analysis::race {

/// Counts a cluster's marks, and so places each access among them.
using Moment = uint32_t;

struct Mark {
  enum class Kind : uint8_t {
    kWarpSync,
    kBarrier,
    kBarrierArrive,
    kClusterArrive,
    kClusterWait,
    kMbarrierInit,
    kMbarrierExpect,
    kMbarrierArrive,
    kMbarrierCopy,  ///< Starts an operation whose bytes the phase waits for.
    kMbarrierWait,
    kCommit,
    kGroupWait,
    kFence,
    kAcquire,
    kProxyFence,
    kFlagWrite,
    kFlagRead,
  };

  Kind kind = Kind::kWarpSync;
  uint32_t object = 0;  ///< A barrier's id, an mbarrier's offset, or the groups left pending.
  uint32_t phase = 0;   ///< An mbarrier's, since its init.
  /// Equal for those who meet in one round of one barrier. Time 0 is no round.
  Stamp round;
  Stamp covers;  ///< The asynchronous operations that are over once this is.

  Moment moment = 0;
  uint32_t opcode_id = 0;
  Lanes lanes = 0;
};

class Trail {
 public:
  static constexpr size_t kLength = 16;

  void add(const Mark& mark) {
    // So frequent that it would push the others out.
    if (mark.kind == Mark::Kind::kWarpSync) {
      warp_sync_ = mark;
    } else if (ring_.size() < kLength) {
      ring_.reserve(kLength);
      ring_.push_back(mark);
    } else {
      last_forgotten_ = ring_[oldest_].moment;
      ring_[oldest_] = mark;
      oldest_ = (oldest_ + 1) % kLength;
    }
  }

  const std::vector<Mark>& in_any_order() const { return ring_; }
  const std::optional<Mark>& latest_warp_sync() const { return warp_sync_; }
  std::optional<Moment> last_forgotten() const { return last_forgotten_; }

 private:
  std::vector<Mark> ring_;
  uint32_t oldest_ = 0;
  std::optional<Moment> last_forgotten_;
  std::optional<Mark> warp_sync_;
};

}  // namespace warplens::analysis::race
