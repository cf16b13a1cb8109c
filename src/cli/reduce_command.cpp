#include <fmt/format.h>

#include "campaign/reduce.h"
#include "cli/campaign_options.h"
#include "cli/commands.h"
#include "support/shell_words.h"
#include "trace/settings_values.h"

namespace warplens::cli {
namespace {

constexpr size_t kMaxPointsShown = 20;
constexpr trace::Word<campaign::Strategy> kStrategies[] = {{"linear", campaign::Strategy::kLinear},
                                                           {"bisect", campaign::Strategy::kBisect}};

struct Flags {
  CampaignOptions shared{.target = {.timeout = std::chrono::minutes(5)}};
  campaign::ReduceOptions reduce;
  bool ignore_unknown_keys = false;
};

void print_summary(const campaign::ReduceOptions& options, const campaign::ReduceResult& result) {
  if (!result.reproduced) return;
  fmt::print("{}: {} of {}, after {} trials\n", result.problem ? "Left" : "Essential",
             result.essential.size(), campaign::count_points(result.total_points),
             result.trials.size());
  for (size_t i = 0; i < std::min(result.essential.size(), kMaxPointsShown); ++i) {
    fmt::print("  {}\n", printable(campaign::describe_point(result.essential[i])));
  }
  if (result.essential.size() > kMaxPointsShown) fmt::print("  The report has the others.\n");
  if (const campaign::Tally& tally = result.confirmation; tally.completed() > 0) {
    fmt::print("Reproduced in {} of {} fresh runs ({:.0f}%), going by {}\n", tally.reproductions(),
               tally.completed(), 100 * tally.rate(), options.target.oracle.describe());
  }
  if (const size_t others = result.confirmation.without_verdict(); others > 0) {
    fmt::print("Fresh runs without a verdict: {}\n", others);
  }
  fmt::print("Replay: {}\nReport: {}\n",
             printable(campaign::replay_line(options.target, options.minimal_config)),
             printable(options.report));
}

Result<std::vector<std::string>> test_words(const std::string& line,
                                            std::vector<std::string> words) {
  if (line.empty() == words.empty()) {
    return Error{line.empty() ? "there is no command to run" : "the command is given twice",
                 "give it either with --test or after --"};
  }
  if (line.empty()) return words;
  return command_of_line(line);
}

int run(Flags& flags, std::vector<std::string> after_dashes) {
  campaign::ReduceOptions& options = flags.reduce;
  options.validate_schema = !flags.ignore_unknown_keys;
  if (const Status valid = options.check(); !valid.ok()) return fail(valid.error(), kExitUsage);
  const auto words = test_words(options.test_line, std::move(after_dashes));
  if (!words.ok()) return fail(words.error(), kExitUsage);
  if (const int status = resolve_target(flags.shared, *words)) return status;
  options.target = flags.shared.target;
  campaign::Oracle& oracle = options.target.oracle;
  if (oracle.failure == campaign::Failure::kZero && oracle.not_interesting.empty()) {
    oracle.not_interesting = {1};
  }
  const auto runner = make_runner(flags.shared, options.work_dir());
  if (!runner.ok()) return fail(runner.error());
  const auto result = campaign::reduce(options, **runner, make_listener(flags.shared));
  if (!result.ok()) return fail(result.error());
  print_summary(options, *result);
  return result->problem ? fail_campaign(*result->problem) : 0;
}

}  // namespace

Command reduce_command() {
  const auto flags = std::make_shared<Flags>();
  campaign::ReduceOptions& options = flags->reduce;
  Command command{
      .name = "reduce",
      .help = "Shrink the delays that show a race to those that matter",
      .examples =
          {"warplens reduce -c triggering_config.json -s bisect --failure nonzero -- ./app"},
      .footer =
          "With --failure zero, only status 1 means no race unless others are listed.\n"
          "Exit status: 0 reduced, 1 the race did not show or a failure, 2 bad usage",
      .run = [flags](std::vector<std::string> words) { return run(*flags, std::move(words)); }};
  command.options = {
      {.flags = "-c,--config",
       .value_name = "FILE",
       .help = "The delay config that shows the race",
       .set = [&](const std::string& file) -> Status {
         options.config = file;
         if (std::error_code absent; std::filesystem::exists(file, absent)) return {};
         return Error{fmt::format("there is no file '{}'", file)};
       },
       .is_required = true},
      {"-t,--test", "LINE", "The command as one line, instead of after --",
       text_setter(options.test_line)},
      {.flags = "-s,--strategy",
       .value_name = "NAME",
       .help = "linear tries each point; bisect is ddmin, and far quicker\nDefault: linear",
       .set = [&](const std::string& text) -> Status {
         WL_ASSIGN(options.strategy, trace::parse_word("strategy", text, kStrategies));
         return {};
       },
       .suggestions = {"linear", "bisect"}},
      {"--confidence-runs", "N", "The most runs of each set of points\nDefault: 1",
       count_setter(options.confidence_runs, 1, campaign::kMaxRuns)},
      {"--min-reproductions", "N", "How many of those must reproduce\nDefault: a majority",
       count_setter(options.min_reproductions, 1, campaign::kMaxRuns)},
      {"--confirm-runs", "N", "Fresh runs of the result; 0 for none\nDefault: 10",
       count_setter(options.confirm_runs, 0, campaign::kMaxRuns)},
      {"--no-validate-schema", "", "Accept unknown keys in the config",
       switch_setter(flags->ignore_unknown_keys)},
      {"--resume,!--no-resume", "", kResumeHelp, switch_setter(options.resume)},
      {"-m,--minimal-config", "FILE", "Default: minimal_config.json",
       path_setter(options.minimal_config)},
      {"-o,--output", "FILE", "The report\nDefault: reduce_report.json",
       path_setter(options.report)},
  };
  add_campaign_options(command, flags->shared);
  return command;
}

}  // namespace warplens::cli
