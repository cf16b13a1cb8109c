#pragma once

#include "campaign/oracle.h"

namespace warplens::campaign {

/// All that is kept of a trial.
struct TrialRecord {
  Verdict verdict = Verdict::kInfraError;
  TrialResult result;
  bool tracer_loaded = false;
  bool delayed = false;  ///< Whether the tracer gave word of a kernel that it delayed.
};

/// Counts trials by verdict.
class Tally {
 public:
  void add(Verdict verdict) { ++counts_[static_cast<size_t>(verdict)]; }
  size_t of(Verdict verdict) const { return counts_[static_cast<size_t>(verdict)]; }

  size_t reproductions() const { return of(Verdict::kReproduced); }
  /// The trials that say something about the race.
  size_t completed() const { return reproductions() + of(Verdict::kNotReproduced); }
  size_t without_verdict() const {
    return of(Verdict::kTimedOut) + of(Verdict::kInfraError) + of(Verdict::kNotDelayed);
  }
  double rate() const {
    return completed() == 0
               ? 0
               : static_cast<double>(reproductions()) / static_cast<double>(completed());
  }

 private:
  size_t counts_[std::size(kVerdictNames)] = {};
};

}  // namespace warplens::campaign
