#include "campaign/reduce.h"

#include <fmt/format.h>

#include <algorithm>

#include "campaign/reports.h"
#include "campaign/session.h"
#include "support/files.h"

namespace warplens::campaign {
namespace {

namespace fs = std::filesystem;

constexpr unsigned kRetries = 2;
constexpr unsigned kMaxErrorsInARow = 5;
constexpr const char* kFlakyHint =
    "for a race that shows only now and then, try --confidence-runs 10 --min-reproductions 1";

std::string name_of(const PointSet& points) {
  const std::string text = fmt::format("{}", fmt::join(points, ","));
  return fmt::format("{} {:.16}", count_points(points.size()), digest(text));
}

class Reduction {
 public:
  Reduction(const ReduceOptions& options, const trace::DelayConfig& config, Session& session,
            const Listener& listener, ReduceResult& result)
      : options_(options),
        config_(config),
        session_(session),
        listener_(listener),
        result_(result),
        points_(enabled_points(config)),
        lasted_(points_.size()) {}

  /// Fails if it was cut short. A race that does not show is the result's problem.
  Status run() {
    Status ran = search();
    WL_TRY(save_best());
    return ran;
  }

 private:
  /// The runs of a series of sets, `runs` for each.
  struct Runs {
    size_t sets = 0;
    size_t runs = 0;
    std::function<PointSet(size_t set)> at;
    std::function<bool(size_t set)> is_needed;
    std::function<Result<bool>(size_t set, Verdict)> take;
  };

  Status search() {
    WL_TRY(test_baseline());
    if (!result_.reproduced) return {};
    unsaved_step_ = 0;
    phase_ = Phase::kSearch;
    const auto on_smaller = [this](const PointSet& points) {
      unsaved_step_ = ++steps_;
      for (const uint32_t point : points) lasted_[point] = steps_;
      return Status();
    };
    WL_TRY(minimize(
        options_.strategy, points_.size(), [this](const Candidates& sets) { return vote(sets); },
        on_smaller));
    phase_ = Phase::kConfirm;
    if (options_.confirm_runs > 0) WL_TRY(confirm());
    WL_TRY(save_best());
    warn_of_result();
    return {};
  }

  /// The search's set after this many reductions.
  PointSet at_step(size_t step) const {
    PointSet points;
    for (uint32_t point = 0; point < lasted_.size(); ++point) {
      if (lasted_[point] >= step) points.push_back(point);
    }
    return points;
  }

  /// Only before a new trial, so that a resumed search does not write its old steps again.
  Status save_best() {
    if (!unsaved_step_) return {};
    const PointSet points = at_step(*std::exchange(unsaved_step_, std::nullopt));
    WL_TRY(trace::write_delay_config(options_.minimal_config, keep_points(config_, points)));
    result_.essential.clear();
    for (const uint32_t point : points) result_.essential.push_back(points_[point]);
    return {};
  }

  /// A trial with an infrastructure error is run again, by starting the series anew from there.
  Status run_all(const Runs& plan) {
    std::map<size_t, unsigned> retries;
    for (std::optional<size_t> restart = 0; restart;) {
      const size_t first = *std::exchange(restart, std::nullopt);
      const auto set_of = [&](size_t i) { return (first + i) / plan.runs; };
      const auto key = [&](size_t i) {
        if (!plan.is_needed(set_of(i))) return std::string();
        return fmt::format("{} {} {}", name_of(plan.at(set_of(i))),
                           phase_ == Phase::kConfirm ? "confirmation" : "run",
                           (first + i) % plan.runs + 1);
      };
      const auto prepare = [&](size_t i, const fs::path& scratch) -> Result<Trial> {
        WL_TRY(save_best());
        const fs::path file = scratch / "config.json";
        WL_TRY(trace::write_delay_config(file, keep_points(config_, plan.at(set_of(i)))));
        return replay_trial(options_.target, scratch, file);
      };
      const auto take = [&](size_t i, const TrialRecord& record) -> Result<bool> {
        if (!plan.is_needed(set_of(i))) return true;
        note(key(i), plan.at(set_of(i)).size(), record);
        if (record.verdict != Verdict::kInfraError) {
          errors_in_a_row_ = 0;
        } else if (retries[first + i]++ < kRetries) {
          restart = first + i;
          return false;
        } else if (++errors_in_a_row_ == kMaxErrorsInARow) {
          return without_verdict(record, "trial after trial");
        }
        return plan.take(set_of(i), record.verdict);
      };
      // During the search, the kernel of a set's points may rightly never run.
      const auto inspect = [&](size_t, const fs::path&, TrialRecord& record) {
        const bool has_verdict =
            record.verdict == Verdict::kReproduced || record.verdict == Verdict::kNotReproduced;
        if (phase_ == Phase::kBaseline && has_verdict && !record.delayed)
          record.verdict = Verdict::kNotDelayed;
      };
      WL_TRY(session_.run({plan.sets * plan.runs - first, key, prepare, inspect, take}));
    }
    return {};
  }

  void note(const std::string& key, size_t points, const TrialRecord& record) {
    if (record.verdict != Verdict::kInfraError && !noted_.insert(key).second) return;
    result_.trials.push_back({phase_, points, record});
    const std::string line =
        fmt::format("  {}: {}", key, describe_trial(record.verdict, record.result));
    (record.verdict == Verdict::kInfraError ? listener_.progress : listener_.detail)(line);
  }

  /// Runs each set only until its vote is decided.
  Status vote(const Candidates& candidates) {
    const size_t needed = options_.votes_needed();
    size_t voting = 0;
    Tally votes;
    const auto take = [&](size_t set, Verdict verdict) -> Result<bool> {
      votes.add(verdict);
      const size_t runs = votes.completed() + votes.without_verdict();
      const size_t within_reach = votes.reproductions() + options_.confidence_runs - runs;
      const bool reproduces = votes.reproductions() >= needed;
      if (!reproduces && within_reach >= needed) return true;
      const bool is_open = !reproduces && within_reach + votes.without_verdict() >= needed;
      if (const PointSet points = candidates.at(set); noted_.insert(name_of(points)).second) {
        ++result_.iterations;
        result_.inconclusive += is_open;
        const char* failed = is_open ? "no verdict" : "not reproduced";
        listener_.progress(fmt::format("[{}] {} of {}: {} ({} of {})", result_.iterations,
                                       points.size(), count_points(points_.size()),
                                       reproduces ? "reproduced" : failed, votes.reproductions(),
                                       runs));
      }
      votes = {};
      voting = set + 1;
      return candidates.take(set, reproduces);
    };
    return run_all({candidates.count, options_.confidence_runs, candidates.at,
                    [&](size_t set) { return set >= voting; }, take});
  }

  Status test_baseline() {
    WL_TRY(vote({1, [this](size_t) { return at_step(0); },
                 [this](size_t, bool reproduces) -> Result<bool> {
                   result_.reproduced = reproduces;
                   return true;
                 }}));
    if (!result_.reproduced) result_.problem = why_not_reproduced();
    return {};
  }

  Error without_verdict(const TrialRecord& record, std::string_view subject) const {
    const std::string what = fmt::format("{} had no verdict: {}", subject,
                                         describe_trial(record.verdict, record.result));
    if (record.verdict == Verdict::kTimedOut) {
      return {what, "raise --timeout, or give --timeout-reproduces for a hang"};
    }
    return {what, fmt::format("the output is in {}{}", options_.log().native(),
                              record.result.end == TrialEnd::kLost
                                  ? ""
                                  : "; if that status has a meaning, give it with --failure or "
                                    "--not-interesting-exit-codes")};
  }

  Error why_not_reproduced() const {
    bool was_loaded = false;
    bool was_delayed = false;
    for (const ReduceTrial& trial : result_.trials) {
      const TrialRecord& record = trial.record;
      const bool has_ended =
          record.verdict != Verdict::kTimedOut && record.verdict != Verdict::kInfraError;
      if (!has_ended && result_.inconclusive > 0)
        return without_verdict(record, "the whole config");
      was_loaded |= record.tracer_loaded;
      was_delayed |= record.delayed;
    }
    const std::string what =
        fmt::format("the whole config did not reproduce the race, which would show as {}",
                    options_.target.oracle.describe());
    if (was_delayed) return {what, fmt::format("check --failure; {}", kFlakyHint)};
    if (was_loaded) {
      return {what + ", and none of its kernels ran",
              "check -k, and record the config again if the program was rebuilt"};
    }
    return {what + ", and the tracer was not loaded",
            fmt::format("check that the command uses CUDA and keeps its environment; the output is "
                        "in {}",
                        options_.log().native())};
  }

  Result<Tally> measure(size_t step) {
    Tally tally;
    const PointSet points = at_step(step);
    listener_.progress(fmt::format("Confirming {} with {} runs", count_points(points.size()),
                                   options_.confirm_runs));
    WL_TRY(run_all({1, options_.confirm_runs, [&](size_t) { return PointSet(points); },
                    [](size_t) { return true; },
                    [&](size_t, Verdict verdict) -> Result<bool> {
                      tally.add(verdict);
                      return true;
                    }}));
    return tally;
  }

  /// A set is confirmed if it reproduces in half its runs, or half as often as the whole config.
  /// One lucky run can lead the search astray, and then a larger set of its path takes over.
  Status confirm() {
    WL_ASSIGN(const Tally found, measure(steps_));
    result_.confirmation = found;
    if (2 * found.reproductions() >= options_.confirm_runs) return {};
    Tally best = found;
    if (steps_ > 0) {
      WL_ASSIGN(best, measure(0));
    }
    const size_t needed = std::max<size_t>((best.reproductions() + 1) / 2, 1);
    if (found.reproductions() >= needed) return {};

    size_t good = 0;
    for (size_t bad = steps_; best.reproductions() > 0 && bad - good > 1;) {
      const size_t middle = (good + bad) / 2;
      WL_ASSIGN(const Tally tally, measure(middle));
      if (tally.reproductions() >= needed) best = tally;
      (tally.reproductions() >= needed ? good : bad) = middle;
    }
    if (steps_ > 0) {
      result_.fell_back_from = at_step(steps_).size();
      unsaved_step_ = good;
      result_.confirmation = best;
      listener_.warn(fmt::format(
          "the config of {} was not confirmed: it reproduced in {} of {} runs. Falling back to {}; "
          "raise --confidence-runs for a smaller one",
          count_points(*result_.fell_back_from), found.reproductions(), options_.confirm_runs,
          count_points(at_step(good).size())));
    }
    if (best.reproductions() == 0) {
      result_.problem = Error{fmt::format("not even the whole config reproduced in {} fresh runs",
                                          options_.confirm_runs),
                              "raise --confirm-runs, or find a better config with stress"};
    }
    return {};
  }

  void warn_of_result() const {
    if (result_.inconclusive > 0) {
      listener_.warn(fmt::format(
          "{} of the sets had no verdict, so the result may not be minimal; see {}, and "
          "--timeout-reproduces for hangs",
          result_.inconclusive, options_.log().native()));
    }
    if (result_.essential.empty()) {
      listener_.warn(fmt::format(
          "the command gives {} with every delay off, so no point is to blame; check --failure",
          options_.target.oracle.describe()));
    }
  }

  const ReduceOptions& options_;
  const trace::DelayConfig& config_;
  Session& session_;
  const Listener& listener_;
  ReduceResult& result_;
  const std::vector<ListedPoint> points_;
  std::vector<size_t> lasted_;  ///< For each point, the last step whose set has it.
  size_t steps_ = 0;
  std::optional<size_t> unsaved_step_;
  Phase phase_ = Phase::kBaseline;
  std::set<std::string> noted_;  ///< Sets and runs, which the search may ask for more than once.
  unsigned errors_in_a_row_ = 0;
};

Result<trace::DelayConfig> read_input(const ReduceOptions& options) {
  using trace::UnknownKeys;
  auto config = trace::read_delay_config(
      options.config, options.validate_schema ? UnknownKeys::kRefuse : UnknownKeys::kIgnore);
  if (!config.ok() && fs::is_regular_file(options.config) &&
      trace::read_delay_config(options.config).ok()) {
    return Error{config.error().what, "remove it, or give --no-validate-schema"};
  }
  return config;
}

}  // namespace

Status ReduceOptions::check() const {
  if (confidence_runs == 0 || votes_needed() > confidence_runs) {
    return Error{
        fmt::format("{} runs cannot give {} reproductions", confidence_runs, votes_needed()),
        "raise --confidence-runs"};
  }
  std::error_code absent;
  if (fs::is_other(minimal_config, absent)) {
    return Error{
        minimal_config.native() + " cannot hold the minimal config, which is rewritten often",
        "name an ordinary file"};
  }
  return check_distinct({config, minimal_config, report, log()});
}

Result<ReduceResult> reduce(const ReduceOptions& options, Runner& runner,
                            const Listener& listener) {
  WL_TRY(options.check());
  WL_ASSIGN(const trace::DelayConfig config, read_input(options));
  ReduceResult result{.total_points = enabled_points(config).size()};
  if (result.total_points == 0) {
    return Error{fmt::format("no point is on in {}", options.config.native()),
                 "use a config that stress has found"};
  }
  for (const fs::path& file : {options.minimal_config, options.report})
    WL_TRY(prepare_output(file));
  // A run's verdict does not depend on the strategy or the vote, so they may change on resuming.
  const std::string identity = fmt::format("reduce {} {}", digest(trace::delay_config_text(config)),
                                           target_identity(options.target));
  WL_ASSIGN(Session session, Session::open({options.work_dir(), options.log(), identity,
                                            options.target.oracle, options.resume},
                                           runner, listener));
  const Status ran = Reduction(options, config, session, listener, result).run();
  if (!ran.ok()) result.problem = ran.error();
  WL_TRY(write_output_file(options.report, bytes_of(reduce_report(options, result))));
  if (ran.ok()) session.finish();
  return result;
}

}  // namespace warplens::campaign
