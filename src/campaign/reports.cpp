#include "campaign/reports.h"

#include <ctime>
#include <nlohmann/json.hpp>

#include "campaign/trial_json.h"
#include "support/local_time.h"
#include "support/shell_words.h"

namespace warplens::campaign {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;
constexpr const char* kPhaseNames[] = {"baseline", "search", "confirm"};

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json points_json(const std::vector<ListedPoint>& points) {
  Json list = Json::array();
  for (const ListedPoint& listed : points) {
    Json source = Json::array();
    for (const trace::DelayFrame& frame : listed.point.frames) {
      source.push_back({{"file", frame.file}, {"line", frame.line}});
    }
    list.push_back({{"kernel_key", listed.kernel_key},
                    {"kernel_name", listed.kernel_name},
                    {"pc_offset", std::to_string(listed.pc)},
                    {"sass", listed.point.sass},
                    {"delay_ns", listed.point.delay_ns},
                    {"source", std::move(source)}});
  }
  return list;
}

Json with_record(Json trial, const TrialRecord& record) {
  trial.update(trial_json(record));
  return trial;
}

std::string finish(Json report, const Target& target, const std::optional<Error>& problem,
                   Json trials) {
  report["version"] = kVersion;
  report["failure"] = target.oracle.describe();
  report["problem"] = problem ? Json(problem->what) : Json();
  report["trials"] = std::move(trials);
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json trigger_json(const StressOptions& options, const StressResult& result) {
  if (!result.trigger) return nullptr;
  const StressTrial& trial = result.trials[*result.trigger];
  return {{"config_path", result.config.native()},
          {"delay_ns", trial.delay_ns},
          {"warpgroup_id", or_null(trial.warpgroup)},
          {"enable_prob", options.enable_probability},
          {"attempt_index", trial.attempt},
          {"seed", std::to_string(trial.seed)},
          {"replay", replay_line(options.target, result.config)},
          {"points", points_json(result.points)}};
}

Json rate_json(const Tally& tally) {
  return {{"failures", tally.reproductions()}, {"trials", tally.completed()}};
}

Json attempt_json(const ReproduceOptions& options, const Attempt& attempt) {
  const Perturbation& perturbation = attempt.perturbation;
  const analysis::Finding& finding = options.findings[perturbation.finding];
  return {{"kind", finding.kind},
          {"kernel", finding.kernel},
          {"side", perturbation.side},
          {"delay", describe_delay(perturbation.points[0].point)},
          {"points", points_json(perturbation.points)},
          {"verdict", verdict_name(attempt.first)},
          {"with_delay", rate_json(attempt.measured())}};
}

}  // namespace

std::string stress_report(const StressOptions& options, const StressResult& result) {
  Json trials = Json::array();
  for (const StressTrial& trial : result.trials) {
    trials.push_back(with_record({{"delay_ns", trial.delay_ns},
                                  {"warpgroup_id", or_null(trial.warpgroup)},
                                  {"attempt_index", trial.attempt},
                                  {"seed", std::to_string(trial.seed)}},
                                 trial.record));
  }
  const Tally& tally = result.tally;
  return finish({{"reproduced", tally.reproductions() > 0},
                 {"completed_trials", tally.completed()},
                 {"reproductions", tally.reproductions()},
                 {"infra_errors", tally.of(Verdict::kInfraError)},
                 {"timed_out", tally.of(Verdict::kTimedOut)},
                 {"reproduction_rate", tally.rate()},
                 {"triggering_config", trigger_json(options, result)},
                 {"not_delayed", tally.of(Verdict::kNotDelayed)},
                 {"planned_trials", result.planned},
                 {"seed", std::to_string(result.seed)}},
                options.target, result.problem, std::move(trials));
}

std::string reduce_report(const ReduceOptions& options, const ReduceResult& result) {
  Json trials = Json::array();
  for (const ReduceTrial& trial : result.trials) {
    trials.push_back(with_record(
        {{"phase", kPhaseNames[static_cast<size_t>(trial.phase)]}, {"points", trial.points}},
        trial.record));
  }
  const Tally& tally = result.confirmation;
  const Json confirmation{{"completed_trials", tally.completed()},
                          {"reproductions", tally.reproductions()},
                          {"reproduction_rate", tally.rate()},
                          {"without_verdict", tally.without_verdict()},
                          {"fell_back_from", or_null(result.fell_back_from)}};
  const auto if_written = [&](const std::string& text) {
    return result.reproduced ? Json(text) : Json();
  };
  return finish(
      {{"metadata",
        {{"timestamp", local_time("%FT%T")},
         {"config_file", options.config.native()},
         {"test_script",
          options.test_line.empty() ? join_shell_words(options.target.command) : options.test_line},
         {"source_file", nullptr}}},
       {"summary",
        {{"total_points", result.total_points},
         {"essential_points", result.essential.size()},
         {"iterations", result.iterations},
         {"inconclusive", result.inconclusive}}},
       {"essential_delay_points", points_json(result.essential)},
       {"minimal_config_path", if_written(options.minimal_config)},
       {"replay", if_written(replay_line(options.target, options.minimal_config))},
       {"strategy", options.strategy == Strategy::kLinear ? "linear" : "bisect"},
       {"confirmation", tally.completed() + tally.without_verdict() > 0 ? confirmation : Json()}},
      options.target, result.problem, std::move(trials));
}

std::string reproduce_report(const ReproduceOptions& options, const ReproduceResult& result) {
  Json attempts = Json::array();
  for (const Attempt& attempt : result.attempts) attempts.push_back(attempt_json(options, attempt));
  const auto of_best = [&](const char* key) {
    return result.best ? attempts[*result.best][key] : Json();
  };
  Json trials = Json::array();
  for (const ReproduceTrial& trial : result.trials) {
    trials.push_back(
        with_record({{"phase", trial.phase}, {"attempt", or_null(trial.attempt)}}, trial.record));
  }
  return finish(
      {{"reproduced", result.best.has_value()},
       {"delay", of_best("delay")},
       {"points", of_best("points")},
       {"with_delay", of_best("with_delay")},
       {"without_delay", rate_json(result.baseline)},
       {"config_path", result.best ? Json(result.config.native()) : Json()},
       {"replay_command", result.best ? Json(replay_line(options.target, result.config)) : Json()},
       {"seconds", result.seconds},
       {"attempts", attempts},
       {"untried", result.untried}},
      options.target, result.problem, std::move(trials));
}

}  // namespace warplens::campaign
