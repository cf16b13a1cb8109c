// Shrinks a delay config that shows a race to the points that matter.
#pragma once

#include "campaign/listener.h"
#include "campaign/minimize.h"
#include "campaign/points.h"
#include "campaign/target.h"
#include "campaign/trial_record.h"

namespace warplens::campaign {

inline constexpr size_t kMaxRuns = 1000;

struct ReduceOptions {
  Target target;
  std::string test_line;  ///< For the report: the command as it was typed, if that was one line.
  std::filesystem::path config;
  std::filesystem::path minimal_config = "minimal_config.json";
  std::filesystem::path report = "reduce_report.json";
  Strategy strategy = Strategy::kLinear;
  size_t confidence_runs = 1;    ///< The most runs of one candidate.
  size_t min_reproductions = 0;  ///< How many of them must reproduce; 0 for a majority.
  size_t confirm_runs = 10;      ///< Fresh runs of the result; 0 for none.
  bool validate_schema = true;
  bool resume = true;

  std::filesystem::path work_dir() const { return minimal_config.native() + ".work"; }
  std::filesystem::path log() const { return minimal_config.native() + ".log"; }
  size_t votes_needed() const {
    return min_reproductions != 0 ? min_reproductions : confidence_runs / 2 + 1;
  }
  Status check() const;
};

enum class Phase : uint8_t { kBaseline, kSearch, kConfirm };

struct ReduceTrial {
  Phase phase = Phase::kBaseline;
  size_t points = 0;
  TrialRecord record;
};

struct ReduceResult {
  size_t total_points = 0;
  bool reproduced = false;             ///< By the whole config. If not, no minimal one is written.
  std::vector<ListedPoint> essential;  ///< After an interrupt, the fewest so far.
  size_t iterations = 0;               ///< The different sets that were tested.
  size_t inconclusive = 0;             ///< Those of them that trials without a verdict decided.
  Tally confirmation;                  ///< Fresh runs of `essential`.
  /// The size of the search's result, if that failed its confirmation and a larger set replaced it.
  std::optional<size_t> fell_back_from;
  std::vector<ReduceTrial> trials;
  std::optional<Error> problem;  ///< It was cut short, or the race did not show.
};

/// Keeps the best config so far on disk, and writes the report even after an interrupt. Fails if it
/// cannot begin, or cannot write the report.
Result<ReduceResult> reduce(const ReduceOptions& options, Runner& runner, const Listener& listener);

}  // namespace warplens::campaign
