// Runs a command under random delays of growing length, until its race shows.
#pragma once

#include "campaign/listener.h"
#include "campaign/points.h"
#include "campaign/target.h"
#include "campaign/trial_record.h"

namespace warplens::campaign {

inline constexpr size_t kMaxStressTrials = 100'000;

struct StressOptions {
  Target target;
  std::vector<uint32_t> ladder_ns{1000, 5000, 10000, 50000, 100000};
  std::vector<uint32_t> warpgroups;  ///< Each is delayed in trials of its own. Empty for all warps.
  size_t attempts = 3;
  double enable_probability = 1;
  trace::DelayMode mode = trace::DelayMode::kRandom;
  std::string patterns;
  std::optional<uint64_t> seed;  ///< Random unless given.
  bool stop_on_first = true;
  bool resume = true;
  std::filesystem::path output_dir = ".";
  std::filesystem::path dump;    ///< By default triggering_config.json in the output folder.
  std::filesystem::path report;  ///< By default stress_report.json there.

  std::filesystem::path work_dir() const { return output_dir / "stress.work"; }
  Status check() const;
};

struct StressTrial {
  uint32_t delay_ns = 0;
  std::optional<uint32_t> warpgroup;
  size_t attempt = 0;
  uint64_t seed = 0;
  TrialRecord record;
};

struct StressResult {
  uint64_t seed = 0;
  size_t planned = 0;
  std::vector<StressTrial> trials;  ///< In the ladder's order.
  Tally tally;
  std::optional<size_t> trigger;    ///< The first of `trials` that reproduced.
  std::filesystem::path config;     ///< Its delays.
  std::vector<ListedPoint> points;  ///< Those that are on there.
  std::filesystem::path report;
  std::optional<Error> problem;  ///< It was cut short, or no trial had a verdict.
};

/// Writes the report, even after an interrupt. Fails if it cannot begin, or cannot write that.
Result<StressResult> stress(const StressOptions& options, Runner& runner, const Listener& listener);

}  // namespace warplens::campaign
