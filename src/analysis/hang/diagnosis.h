// Who waits for what, and who never arrived. docs/hangs.md describes the reasoning.
#pragma once

#include "analysis/finding.h"
#include "analysis/hang/state.h"

namespace warplens::analysis::hang {

enum class Certainty : uint8_t {
  kRunning,  ///< Some warp may yet free the others, or the waits have time limits.
  kStalled,  ///< Every warp waits, but on memory that something unseen could still change.
  kProven,   ///< Some warps wait only for each other, or for nobody.
};

struct Diagnosis {
  Certainty certainty = Certainty::kRunning;
  /// Of kind `hang`: an error for each root wait, and an info for each wait stuck behind one. Like
  /// waits in many CTAs are one finding.
  std::vector<Finding> findings;
};

/// The caller has seen the same waits for long enough to call them blocked.
Diagnosis diagnose(const Snapshot& snapshot);

}  // namespace warplens::analysis::hang
