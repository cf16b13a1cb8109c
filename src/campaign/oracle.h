// What the end of a trial says about the race.
#pragma once

#include <set>
#include <string_view>

#include "campaign/runner.h"

namespace warplens::campaign {

/// Only the first two say anything about the race.
enum class Verdict : uint8_t {
  kReproduced,
  kNotReproduced,
  kTimedOut,
  kInfraError,
  kNotDelayed,  ///< The command ran with no delays. Never the oracle's own verdict.
};

inline constexpr std::string_view kVerdictNames[] = {"reproduced", "not_reproduced", "timed_out",
                                                     "infra_error", "not_delayed"};

inline std::string_view verdict_name(Verdict verdict) {
  return kVerdictNames[static_cast<size_t>(verdict)];
}

enum class Failure : uint8_t { kZero, kNonZero, kListed };

struct Oracle {
  Failure failure = Failure::kZero;  ///< The statuses that mean that the race showed.
  std::set<int> failure_codes;       ///< For kListed.
  /// The statuses besides 0 that mean that it did not. With none and kZero, all others do.
  std::set<int> not_interesting;
  bool timeout_reproduces = false;

  /// A shell's 126 and 127, for a command that it could not start, count only where listed.
  Verdict judge(const TrialResult& result) const;

  /// From "nonzero", "zero" or a comma list.
  Status set_failure(std::string_view text);

  /// Refuses a status with both meanings.
  Status check() const;

  /// As "a non-zero exit status or a timeout".
  std::string describe() const;
};

Result<std::set<int>> parse_exit_codes(std::string_view list);

/// As "not reproduced (exit status 1, 0.3 s on 0)".
std::string describe_trial(Verdict verdict, const TrialResult& result);

}  // namespace warplens::campaign
