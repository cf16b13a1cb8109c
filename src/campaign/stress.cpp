#include "campaign/stress.h"

#include <fmt/format.h>

#include <algorithm>

#include "campaign/outputs.h"
#include "campaign/reports.h"
#include "campaign/session.h"
#include "support/demangle.h"
#include "support/files.h"
#include "support/text.h"

namespace warplens::campaign {
namespace {

namespace fs = std::filesystem;

size_t planned_trials(const StressOptions& options) {
  return options.ladder_ns.size() * std::max<size_t>(options.warpgroups.size(), 1) *
         options.attempts;
}

bool has_repeats(const std::vector<uint32_t>& values) {
  return std::set(values.begin(), values.end()).size() != values.size();
}

/// CUTracer's name for the trial's dump, less the suffix.
std::string name_of(const StressTrial& trial) {
  return fmt::format("delay-{}-wg-{}-attempt-{}", trial.delay_ns,
                     trial.warpgroup ? std::to_string(*trial.warpgroup) : "None", trial.attempt);
}

std::string identity_of(const StressOptions& options) {
  return fmt::format("stress {} / {} x{} p{} {} {} {} {}\n{}", fmt::join(options.ladder_ns, ","),
                     fmt::join(options.warpgroups, ","), options.attempts,
                     options.enable_probability, trace::delay_mode_name(options.mode),
                     options.seed ? std::to_string(*options.seed) : "random", options.stop_on_first,
                     options.patterns, target_identity(options.target));
}

class Stress {
 public:
  Stress(const StressOptions& options, Session& session, const Listener& listener,
         StressResult& result)
      : options_(options), session_(session), listener_(listener), result_(result) {}

  void run(const fs::path& log) {
    const Status ran = session_.run({
        .count = result_.planned,
        .key = [this](size_t index) { return key(plan(index)); },
        .prepare = [this](size_t index,
                          const fs::path& scratch) { return prepare(index, scratch); },
        .inspect =
            [this](size_t index, const fs::path& scratch, TrialRecord& record) {
              native_.merge(read_receipt(scratch).native);
              inspect(plan(index), record);
            },
        .take = [this](size_t index, const TrialRecord& record) { return take(index, record); },
    });
    std::error_code ignored;
    for (const size_t index : untaken_) fs::remove(dump_of(plan(index)), ignored);
    if (!ran.ok()) {
      result_.problem = ran.error();
    } else if (result_.tally.completed() == 0) {
      result_.problem = why_no_verdict(log);
    } else if (result_.tally.without_verdict() > 0) {
      listener_.warn(fmt::format("{} of {} trials had no verdict; see {}",
                                 result_.tally.without_verdict(), result_.trials.size(),
                                 log.native()));
    }
    for (const std::string& kernel : native_) {
      listener_.warn(
          fmt::format("{} ran with no delays; {} says why", demangle(kernel), log.native()));
    }
    is_over_ = ran.ok();
  }

  bool is_over() const { return is_over_; }

 private:
  StressTrial plan(size_t index) const {
    const size_t groups = std::max<size_t>(options_.warpgroups.size(), 1);
    const size_t rung = index / options_.attempts;
    StressTrial trial{.delay_ns = options_.ladder_ns[rung / groups],
                      .attempt = index % options_.attempts};
    if (!options_.warpgroups.empty()) trial.warpgroup = options_.warpgroups[rung % groups];
    // By name, so that a trial keeps its seed when the ladder changes.
    const std::string mixed = digest(fmt::format("{} {}", result_.seed, name_of(trial)));
    trial.seed = parse_unsigned(mixed.substr(0, 16), 16).value();
    return trial;
  }

  fs::path dump_of(const StressTrial& trial) const {
    return fs::absolute(options_.output_dir / (name_of(trial) + ".json")).lexically_normal();
  }

  std::string key(const StressTrial& trial) {
    std::string name = name_of(trial);
    const TrialRecord* known = session_.find(name);
    if (known && known->verdict == Verdict::kReproduced && !fs::exists(dump_of(trial))) {
      session_.forget(name);
    }
    return name;
  }

  Result<Trial> prepare(size_t index, const fs::path& scratch) {
    const StressTrial trial = plan(index);
    const fs::path dump = dump_of(trial);
    if (::unlink(dump.c_str()) != 0 && errno != ENOENT) return file_error("replace", dump);
    untaken_.insert(index);
    Variables settings{
        {"WARPLENS_DELAY_NS", std::to_string(trial.delay_ns)},
        {"WARPLENS_DELAY_MODE", std::string(trace::delay_mode_name(options_.mode))},
        {"WARPLENS_DELAY_ENABLE_PROB", fmt::format("{}", options_.enable_probability)},
        {"WARPLENS_DELAY_SEED", std::to_string(trial.seed)},
        {"WARPLENS_DELAY_DUMP_PATH", dump}};
    if (trial.warpgroup) settings["WARPLENS_DELAY_WARPGROUP_ID"] = std::to_string(*trial.warpgroup);
    if (!options_.patterns.empty()) settings["WARPLENS_DELAY_PATTERNS"] = options_.patterns;
    return delayed_trial(options_.target, scratch, settings);
  }

  void inspect(const StressTrial& trial, TrialRecord& record) {
    const fs::path dump = dump_of(trial);
    const bool was_dumped = fs::exists(dump);
    record.tracer_loaded |= was_dumped;
    if (record.verdict != Verdict::kReproduced && record.verdict != Verdict::kNotReproduced) {
      record.delayed &= was_dumped;
    } else if (!was_dumped || !record.delayed) {
      record.verdict = Verdict::kNotDelayed;
      has_idle_dump_ |= was_dumped;
    } else if (const auto config = trace::read_delay_config(dump); !config.ok()) {
      record.verdict = Verdict::kInfraError;
      record.result.problem = config.error().what;
    }
    if (record.verdict != Verdict::kReproduced) ::unlink(dump.c_str());
  }

  Result<bool> take(size_t index, const TrialRecord& record) {
    untaken_.erase(index);
    StressTrial trial = plan(index);
    trial.record = record;
    result_.trials.push_back(trial);
    result_.tally.add(record.verdict);
    const bool reproduced = record.verdict == Verdict::kReproduced;
    listener_.progress(
        fmt::format("[{}/{}] {} ns{}, attempt {}: {}", index + 1, result_.planned, trial.delay_ns,
                    trial.warpgroup ? fmt::format(", warpgroup {}", *trial.warpgroup) : "",
                    trial.attempt, describe_trial(record.verdict, record.result)));
    listener_.detail(fmt::format("  seed {}", trial.seed));
    if (reproduced && !result_.trigger) {
      WL_ASSIGN(const trace::DelayConfig config, trace::read_delay_config(dump_of(trial)));
      WL_ASSIGN(const Bytes bytes, read_file(dump_of(trial), trace::kMaxDelayConfigBytes));
      WL_TRY(write_output_file(result_.config, bytes));
      result_.trigger = result_.trials.size() - 1;
      result_.points = enabled_points(config);
    }
    return !reproduced || !options_.stop_on_first;
  }

  Error why_no_verdict(const fs::path& log) const {
    const Tally& tally = result_.tally;
    const std::string see_log = fmt::format("the output is in {}", log.native());
    if (tally.of(Verdict::kNotDelayed) > 0) {
      const auto was_loaded = [](const StressTrial& trial) { return trial.record.tracer_loaded; };
      if (std::ranges::none_of(result_.trials, was_loaded)) {
        return {"no trial loaded the tracer, so nothing was tested",
                "check that the command uses CUDA and keeps its environment; " + see_log};
      }
      if (has_idle_dump_) {
        return {
            "no warp had a delay, so nothing was tested",
            "check --enable-prob, --delay-patterns, --delay-mode and --warpgroup-ids; " + see_log};
      }
      const std::string& filters = options_.target.kernel_filters;
      return {"the tracer was loaded but delayed no kernel, so nothing was tested",
              filters.empty()
                  ? "check that the command launches one; " + see_log
                  : fmt::format("check that -k '{}' matches one; {}", filters, see_log)};
    }
    if (tally.of(Verdict::kTimedOut) > 0) {
      return {"no trial ended in time", "raise --timeout, or give --timeout-reproduces for a hang"};
    }
    const TrialRecord& first = result_.trials.front().record;
    return {"no trial had a verdict; the first: " + describe_trial(first.verdict, first.result),
            see_log};
  }

  const StressOptions& options_;
  Session& session_;
  const Listener& listener_;
  StressResult& result_;
  std::set<size_t> untaken_;  ///< Started, so they may have left a dump that no report names.
  std::set<std::string> native_;
  bool has_idle_dump_ = false;
  bool is_over_ = false;
};

}  // namespace

Status StressOptions::check() const {
  if (ladder_ns.empty() || attempts == 0) return Error{"there is no trial to run"};
  if (has_repeats(ladder_ns) || has_repeats(warpgroups)) {
    return Error{"a delay or a warpgroup is listed twice", "raise --attempts-per-delay instead"};
  }
  if (attempts > kMaxStressTrials || planned_trials(*this) > kMaxStressTrials) {
    return Error{fmt::format("that makes over {} trials", kMaxStressTrials),
                 "lower --attempts-per-delay"};
  }
  const bool by_cluster =
      mode == trace::DelayMode::kCluster || mode == trace::DelayMode::kClusterFixed;
  if (by_cluster && !warpgroups.empty()) {
    return Error{"delays cannot be aimed at both warpgroups and a cluster's CTAs",
                 "use --delay-mode random or fixed"};
  }
  return {};
}

Result<StressResult> stress(const StressOptions& options, Runner& runner,
                            const Listener& listener) {
  WL_TRY(options.check());
  WL_ASSIGN(const Outputs outputs,
            prepare_outputs(options.output_dir, {options.dump, options.report},
                            {"triggering_config.json", "stress_report.json", "stress.log"}));
  StressResult result{
      .planned = planned_trials(options), .config = outputs.config, .report = outputs.report};
  WL_ASSIGN(Session session, Session::open({options.work_dir(), outputs.log, identity_of(options),
                                            options.target.oracle, options.resume},
                                           runner, listener));
  result.seed = options.seed.value_or(session.seed());
  Stress campaign(options, session, listener, result);
  campaign.run(outputs.log);
  if (!result.trigger) set_aside_earlier_config(result.config, listener);
  WL_TRY(write_output_file(result.report, bytes_of(stress_report(options, result))));
  if (campaign.is_over()) session.finish();
  return result;
}

}  // namespace warplens::campaign
