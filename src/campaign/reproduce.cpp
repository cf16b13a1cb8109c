#include "campaign/reproduce.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "campaign/outputs.h"
#include "campaign/reports.h"
#include "campaign/session.h"
#include "support/files.h"

namespace warplens::campaign {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr const char* kLogFile = "reproduce.log";
constexpr double kShortestTimeoutS = 10;
constexpr double kTimeoutFactor = 5;
constexpr double kMostForMeasuring = 0.3;  // Of the budget.

class Reproducer {
 public:
  Reproducer(const ReproduceOptions& options, Session& session, size_t width,
             const Listener& listener, ReproduceResult& result)
      : options_(options),
        session_(session),
        width_(width),
        listener_(listener),
        result_(result),
        timeout_(options.target.timeout) {}

  Status run() {
    Status searched = survey_and_search();
    if (const auto best = best_attempt();
        best && fails_more_often(result_.attempts[*best].measured(), result_.baseline)) {
      WL_TRY(trace::write_delay_config(result_.config,
                                       config_of(result_.attempts[*best].perturbation, sites_)));
      result_.best = best;
    }
    result_.seconds = Seconds(Clock::now() - start_).count();
    return searched;
  }

 private:
  using Prepare = std::function<Result<Trial>(size_t, const fs::path&)>;
  using Take = std::function<bool(size_t, const TrialRecord&)>;

  Status survey_and_search() {
    WL_TRY(survey());
    // A command that always fails would otherwise pass for a success at the first attempt.
    const auto always_fails = [&] { return result_.baseline.rate() == 1; };
    WL_TRY(measure_baseline([&] { return always_fails() || result_.baseline.completed() == 0; }));
    if (always_fails()) {
      return Error{
          fmt::format("with no delay, the command already ends with {} in each of {} trials",
                      options_.target.oracle.describe(), result_.baseline.completed()),
          "if that is not the race, see " + log_name() + " and --failure"};
    }
    WL_TRY(rule_out_the_tracer());
    WL_TRY(search());
    if (const auto best = best_attempt()) {
      WL_TRY(measure_baseline([] { return true; }));
      WL_TRY(confirm(*best, options_.trials));
    }
    return {};
  }

  std::string log_name() const { return (options_.output_dir / kLogFile).lexically_normal(); }

  Seconds left() const { return options_.budget - (Clock::now() - start_); }

  /// Starts no trial once less than `reserve` of the budget is left, and lets none outlast it.
  Status run_trials(size_t count, Seconds reserve, const Prepare& prepare, const Take& take,
                    bool needs_delays) {
    const size_t series = series_++;
    std::map<size_t, bool> is_cut;
    return session_.run({
        .count = count,
        .key =
            [&](size_t index) {
              return left() > reserve ? fmt::format("series {} trial {}", series, index) : "";
            },
        .prepare = [&](size_t index, const fs::path& scratch) -> Result<Trial> {
          WL_ASSIGN(Trial trial, prepare(index, scratch));
          const auto rest =
              std::chrono::ceil<std::chrono::milliseconds>(std::max(left(), Seconds(0.001)));
          is_cut[index] = timeout_.count() == 0 || rest < timeout_;
          trial.timeout = is_cut[index] ? rest : timeout_;
          return trial;
        },
        .inspect =
            [&](size_t index, const fs::path&, TrialRecord& record) {
              if (record.result.end == TrialEnd::kTimedOut && is_cut[index]) {
                record.verdict = Verdict::kInfraError;
                record.result.problem = "the time budget ran out";
              } else if (needs_delays && !record.delayed &&
                         record.verdict != Verdict::kInfraError) {
                record.verdict = Verdict::kNotDelayed;
              }
            },
        .take = [&](size_t index, const TrialRecord& record) -> Result<bool> {
          return take(index, record);
        },
    });
  }

  fs::path sites_file() const { return fs::absolute(options_.work_dir() / "sites.json"); }

  /// The kernels run rewritten, with no delay on.
  Result<TrialRecord> run_undelayed() {
    Target target = options_.target;
    if (target.kernel_filters.empty())
      target.kernel_filters = kernel_filters_for(options_.findings);
    const Variables settings{{"WARPLENS_DELAY_DUMP_PATH", sites_file()},
                             {"WARPLENS_DELAY_MODE", "fixed"},
                             {"WARPLENS_DELAY_NS", "1"},
                             {"WARPLENS_DELAY_ENABLE_PROB", "0"}};
    TrialRecord ran;
    const auto prepare = [&](size_t, const fs::path& scratch) {
      return delayed_trial(target, scratch, settings);
    };
    const auto take = [&](size_t, const TrialRecord& record) {
      result_.trials.push_back({"survey", std::nullopt, ran = record});
      return true;
    };
    WL_TRY(run_trials(1, {}, prepare, take, false));
    return ran;
  }

  /// A command may fail for the tracer's sake, as when it checks its own time or output.
  Status rule_out_the_tracer() {
    constexpr int kFailuresToBeSure = 3;
    TrialRecord latest = result_.trials.front().record;
    for (int failures = 1; latest.verdict == Verdict::kReproduced; ++failures) {
      if (failures == kFailuresToBeSure) {
        return Error{
            "the command fails under the tracer even with no delay on, so a failure would prove "
            "nothing",
            "see " + log_name()};
      }
      WL_ASSIGN(latest, run_undelayed());
    }
    return {};
  }

  /// Learns the kernels' instructions.
  Status survey() {
    const fs::path dump = sites_file();
    ::unlink(dump.c_str());
    WL_ASSIGN(const TrialRecord surveyed, run_undelayed());
    if (surveyed.result.end != TrialEnd::kExited && (!fs::exists(dump) || left().count() <= 0)) {
      return Error{
          "the first trial did not finish: " + describe_trial(surveyed.verdict, surveyed.result),
          "raise --budget or --timeout, or see " + log_name()};
    }
    trial_s_ = surveyed.result.seconds;
    if (timeout_.count() == 0) {
      timeout_ = std::chrono::ceil<std::chrono::milliseconds>(
          Seconds(std::max(kShortestTimeoutS, kTimeoutFactor * trial_s_)));
    }
    if (fs::exists(dump)) {
      WL_ASSIGN(sites_, trace::read_delay_config(dump));
    }
    waiting_ = perturbations_for(options_.findings, sites_);
    result_.untried = waiting_.size();
    result_.input_is_unfit = waiting_.empty();
    if (!waiting_.empty()) return {};
    if (!surveyed.tracer_loaded) {
      return Error{
          "the command did not load the tracer",
          "check that it uses CUDA and keeps its environment; its output is in " + log_name()};
    }
    return Error{sites_.kernels.empty()
                     ? "the command ran none of the findings' kernels with probes"
                     : "the kernels no longer have the findings' instructions",
                 "run `warplens check` on this same command, and see " + log_name()};
  }

  Status measure_baseline(const std::function<bool()>& goes_on) {
    const size_t missing =
        options_.trials - std::min(options_.trials, result_.baseline.completed());
    return run_trials(
        missing, {},
        [&](size_t, const fs::path& scratch) { return native_trial(options_.target, scratch); },
        [&](size_t, const TrialRecord& record) {
          result_.trials.push_back({"baseline", std::nullopt, record});
          result_.baseline.add(record.verdict);
          trial_s_ = record.result.seconds;
          listener_.detail("With no delay: " + describe_trial(record.verdict, record.result));
          return goes_on();
        },
        false);
  }

  Result<Trial> replay(const Perturbation& perturbation, const fs::path& scratch) const {
    const fs::path config = scratch / "delays.json";
    WL_TRY(trace::write_delay_config(config, config_of(perturbation, sites_)));
    return replay_trial(options_.target, scratch, config);
  }

  /// What the baseline needs of the budget.
  Seconds reserve() const {
    const double rounds =
        std::ceil(static_cast<double>(options_.trials) / static_cast<double>(width_));
    return std::min<Seconds>(Seconds(trial_s_ * rounds), options_.budget * kMostForMeasuring);
  }

  size_t allowed_misses() const { return options_.trials / 10; }

  Status search() {
    while (result_.untried > 0 && left() > reserve()) {
      const size_t first = result_.attempts.size();
      WL_TRY(run_trials(
          result_.untried, reserve(),
          [&](size_t index, const fs::path& scratch) {
            return replay(waiting_[first + index], scratch);
          },
          [&](size_t index, const TrialRecord& record) {
            return take_attempt(waiting_[first + index], record);
          },
          true));
      if (result_.attempts.size() == first || result_.attempts.back().first != Verdict::kReproduced)
        break;
      WL_TRY(confirm(result_.attempts.size() - 1, allowed_misses()));
      const Tally& again = result_.attempts.back().again;
      if (again.reproductions() + allowed_misses() >= options_.trials) break;
    }
    return {};
  }

  bool take_attempt(const Perturbation& perturbation, const TrialRecord& record) {
    --result_.untried;
    result_.trials.push_back({"search", result_.attempts.size(), record});
    result_.attempts.push_back({perturbation, record.verdict});
    const ListedPoint& listed = perturbation.points.front();
    listener_.progress(fmt::format("[{}/{}] {} at {}: {}", result_.attempts.size(), waiting_.size(),
                                   describe_delay(listed.point), describe_point(listed),
                                   describe_trial(record.verdict, record.result)));
    return record.verdict != Verdict::kReproduced;
  }

  /// Gives up on an attempt that has missed more than `misses` times, while there are others.
  Status confirm(size_t index, size_t misses) {
    Attempt& attempt = result_.attempts[index];
    const auto done = [&] { return attempt.again.completed() + attempt.again.without_verdict(); };
    return run_trials(
        options_.trials - std::min(options_.trials, done()),
        misses < options_.trials ? reserve() : Seconds(),
        [&](size_t, const fs::path& scratch) { return replay(attempt.perturbation, scratch); },
        [&](size_t, const TrialRecord& record) {
          result_.trials.push_back({"confirm", index, record});
          attempt.again.add(record.verdict);
          listener_.detail("  again: " + describe_trial(record.verdict, record.result));
          return done() - attempt.again.reproductions() <= misses;
        },
        true);
  }

  std::optional<size_t> best_attempt() const {
    std::optional<size_t> best;
    const auto score = [&](size_t index) {
      const Tally& again = result_.attempts[index].again;
      return std::pair(again.reproductions(), again.rate());
    };
    for (size_t index = 0; index < result_.attempts.size(); ++index) {
      if (result_.attempts[index].first != Verdict::kReproduced) continue;
      if (!best || score(index) > score(*best)) best = index;
    }
    return best;
  }

  const ReproduceOptions& options_;
  Session& session_;
  size_t width_;
  const Listener& listener_;
  ReproduceResult& result_;
  const Clock::time_point start_ = Clock::now();
  std::chrono::milliseconds timeout_;
  double trial_s_ = 0;
  size_t series_ = 0;
  trace::DelayConfig sites_;
  std::vector<Perturbation> waiting_;
};

double log_choose(size_t n, size_t k) {
  const auto log_factorial = [](size_t value) {
    return std::lgamma(static_cast<double>(value) + 1);
  };
  return log_factorial(n) - log_factorial(k) - log_factorial(n - k);
}

}  // namespace

Tally Attempt::measured() const {
  Tally tally = again;
  if (tally.completed() + tally.of(Verdict::kTimedOut) + tally.of(Verdict::kNotDelayed) == 0)
    tally.add(first);
  return tally;
}

/// Fisher's exact test, one-sided, unless most trials failed and none of the baseline did.
bool fails_more_often(const Tally& delayed, const Tally& baseline) {
  constexpr double kSignificance = 0.05;
  if (delayed.reproductions() == 0 || baseline.completed() == 0) return false;
  if (baseline.reproductions() == 0 && delayed.rate() >= 0.5) return true;
  const size_t failures = delayed.reproductions() + baseline.reproductions();
  const double all = log_choose(delayed.completed() + baseline.completed(), failures);
  double chance = 0;
  for (size_t k = delayed.reproductions(); k <= std::min(failures, delayed.completed()); ++k) {
    chance += std::exp(log_choose(delayed.completed(), k) +
                       log_choose(baseline.completed(), failures - k) - all);
  }
  return chance < kSignificance;
}

Result<ReproduceResult> reproduce(const ReproduceOptions& options, Runner& runner,
                                  const Listener& listener) {
  WL_ASSIGN(const Outputs outputs,
            prepare_outputs(options.output_dir, {options.config, options.report},
                            {"reproducing_config.json", "reproduce_report.json", kLogFile},
                            options.target.inputs));
  ReproduceResult result{.config = outputs.config, .report = outputs.report};
  WL_ASSIGN(Session session, Session::open({options.work_dir(), outputs.log, "reproduce",
                                            options.target.oracle, false},
                                           runner, listener));
  if (const Status ran = Reproducer(options, session, runner.width(), listener, result).run();
      !ran.ok()) {
    result.problem = interruption() != 0 ? Error{"interrupted"} : ran.error();
  }
  if (!result.best) set_aside_earlier_config(result.config, listener);
  session.finish();
  WL_TRY(write_output_file(result.report, bytes_of(reproduce_report(options, result))));
  return result;
}

}  // namespace warplens::campaign
