// Decides, from successive looks at one launch, whether it has hung. It counts looks and not
// seconds, so that time in which the process was stopped or the GPU was another's is no evidence.
#pragma once

#include "analysis/hang/diagnosis.h"

namespace warplens::runtime {

class HangJudge {
 public:
  static constexpr uint32_t kProvenLooks = 3;
  static constexpr uint32_t kStalledLooks = 14;

  enum class Verdict : uint8_t { kRunning, kUndecided, kHung };

  struct Sighting {
    analysis::hang::Certainty certainty = analysis::hang::Certainty::kRunning;
    uint64_t last_progress_ns = 0;
    /// Warps poll, yet no record came since the last look: they did not get to run.
    bool was_descheduled = false;
    /// The host or another kernel could still end a stall.
    bool may_be_freed = false;
  };

  Verdict see(const Sighting& sighting) {
    using analysis::hang::Certainty;
    if (sighting.certainty == Certainty::kRunning || sighting.last_progress_ns != progress_ns_) {
      *this = {};
      progress_ns_ = sighting.last_progress_ns;
    }
    if (sighting.certainty != Certainty::kRunning && !sighting.was_descheduled) {
      ++stuck_;
      proven_ = sighting.certainty == Certainty::kProven ? proven_ + 1 : 0;
      alone_ = sighting.may_be_freed ? 0 : alone_ + 1;
    }
    if (proven_ >= kProvenLooks || alone_ >= kStalledLooks) return Verdict::kHung;
    return stuck_ > kProvenLooks ? Verdict::kUndecided : Verdict::kRunning;
  }

 private:
  uint64_t progress_ns_ = 0;
  uint32_t stuck_ = 0;
  uint32_t proven_ = 0;
  uint32_t alone_ = 0;
};

}  // namespace warplens::runtime
