// Makes a race that `check` found go wrong, by delaying the side that usually wins.
#pragma once

#include "campaign/listener.h"
#include "campaign/perturbations.h"
#include "campaign/target.h"
#include "campaign/trial_record.h"

namespace warplens::campaign {

struct ReproduceOptions {
  Target target;  ///< With a timeout of zero, one follows from the first trial's time.
  std::vector<analysis::Finding> findings;
  std::chrono::milliseconds budget = std::chrono::seconds(60);
  size_t trials = 10;  ///< For each of the two rates.
  std::filesystem::path output_dir = ".";
  std::filesystem::path config;  ///< By default reproducing_config.json in the output folder.
  std::filesystem::path report;  ///< By default reproduce_report.json there.

  std::filesystem::path work_dir() const { return output_dir / "reproduce.work"; }
};

struct Attempt {
  Perturbation perturbation;
  Verdict first = Verdict::kNotReproduced;  ///< Of the trial that tried it.
  Tally again;                              ///< Fresh trials, once that one has failed.

  /// The trial that made it a candidate counts only if there was time for no other.
  Tally measured() const;
};

struct ReproduceTrial {
  const char* phase = "";  ///< "survey", "baseline", "search" or "confirm".
  std::optional<size_t> attempt;
  TrialRecord record;
};

struct ReproduceResult {
  std::vector<Attempt> attempts;
  size_t untried = 0;
  std::optional<size_t> best;  ///< Set if it was reproduced; then `config` holds its delays.
  Tally baseline;              ///< With no tracer.
  std::vector<ReproduceTrial> trials;
  double seconds = 0;
  std::filesystem::path config;
  std::filesystem::path report;
  std::optional<Error> problem;  ///< Why it could not try all that it had time for.
  bool input_is_unfit = false;   ///< The problem is that findings and command do not go together.
};

/// Whether `delayed` fails more often than `baseline` would by chance.
bool fails_more_often(const Tally& delayed, const Tally& baseline);

/// Writes the report, even after an interrupt. Fails if it cannot begin, or cannot write that.
Result<ReproduceResult> reproduce(const ReproduceOptions& options, Runner& runner,
                                  const Listener& listener);

}  // namespace warplens::campaign
