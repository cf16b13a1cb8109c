#include <fmt/format.h>

#include "campaign/stress.h"
#include "cli/campaign_options.h"
#include "cli/commands.h"
#include "cli/setting_options.h"
#include "trace/settings_values.h"

namespace warplens::cli {
namespace {

struct Flags {
  CampaignOptions shared{.target = {.timeout = std::chrono::minutes(30)}};
  campaign::StressOptions stress;
  std::vector<std::string> first_words;
};

Setter list_setter(std::vector<uint32_t>& list, uint32_t low, uint32_t high) {
  return [=, &list](const std::string& text) -> Status {
    list.clear();
    for (const std::string_view item : trace::list_items(text)) {
      WL_ASSIGN(const uint64_t number, trace::parse_number(item, low, high));
      list.push_back(static_cast<uint32_t>(number));
    }
    if (list.empty()) return Error{"the list is empty"};
    return {};
  };
}

void print_summary(const campaign::StressOptions& options, const campaign::StressResult& result) {
  const campaign::Tally& tally = result.tally;
  if (tally.completed() == 0) return;
  fmt::print("Reproduced in {} of {} trials ({:.0f}%), going by {}. Seed: {}\n",
             tally.reproductions(), tally.completed(), 100 * tally.rate(),
             options.target.oracle.describe(), result.seed);
  if (result.trigger) {
    fmt::print("Config: {}, with {} of up to {} ns\nReplay: {}\n", printable(result.config),
               campaign::count_points(result.points.size()),
               result.trials[*result.trigger].delay_ns,
               printable(campaign::replay_line(options.target, result.config)));
  } else {
    fmt::print("This does not show that there is no race.\n");
  }
  fmt::print("Report: {}\n", printable(result.report));
  if (options.target.oracle.failure == campaign::Failure::kZero && tally.rate() == 1) {
    fmt::print("If status 0 means that this command passed, give --failure nonzero.\n");
  }
}

int run(Flags& flags, std::vector<std::string> words) {
  campaign::StressOptions& options = flags.stress;
  if (const Status valid = options.check(); !valid.ok()) return fail(valid.error(), kExitUsage);
  words.insert(words.begin(), flags.first_words.begin(), flags.first_words.end());
  if (const int status = resolve_target(flags.shared, std::move(words))) return status;
  options.target = flags.shared.target;
  const auto runner = make_runner(flags.shared, options.work_dir());
  if (!runner.ok()) return fail(runner.error());
  const auto result = campaign::stress(options, **runner, make_listener(flags.shared));
  if (!result.ok()) return fail(result.error());
  print_summary(options, *result);
  return result->problem ? fail_campaign(*result->problem) : 0;
}

}  // namespace

Command stress_command() {
  const auto flags = std::make_shared<Flags>();
  campaign::StressOptions& options = flags->stress;
  Command command{
      .name = "stress",
      .help = "Run a command under random delays until its race shows",
      .examples = {"warplens stress --failure nonzero -- ./app"},
      .footer =
          "Give --failure nonzero for a test that fails with a non-zero status.\n"
          "Exit status: 0 reproduced or not, 1 no trial had a verdict, 2 bad usage",
      .run = [flags](std::vector<std::string> words) { return run(*flags, std::move(words)); }};
  command.options = {
      {.flags = "COMMAND",
       .value_name = "WORD",
       .help = "Put -- before it if it has options",
       .set =
           [&words = flags->first_words](const std::string& word) {
             words.push_back(word);
             return Status();
           },
       .is_repeatable = true},
      {"--delay-ladder-ns", "LIST",
       fmt::format("The longest delay of each round\nDefault: {}",
                   fmt::join(options.ladder_ns, ",")),
       list_setter(options.ladder_ns, 1, UINT32_MAX)},
      {"--warpgroup-ids", "LIST",
       "Delay each of these warpgroups in turn\nDefault: all warps at once",
       list_setter(options.warpgroups, 0, 7)},
      {"--attempts-per-delay", "N", "Trials for each delay and warpgroup\nDefault: 3",
       count_setter(options.attempts, 1, campaign::kMaxStressTrials)},
      {"--enable-prob", "P", "The chance that an instruction gets a delay\nDefault: 1",
       [&](const std::string& text) -> Status {
         WL_ASSIGN(options.enable_probability, trace::parse_probability(text));
         return {};
       }},
      {.flags = "--delay-mode",
       .value_name = "MODE",
       .help = "As for trace\nDefault: random",
       .set = [&](const std::string& text) -> Status {
         WL_ASSIGN(options.mode, trace::parse_delay_mode(text));
         return {};
       },
       .suggestions = setting_suggestions("WARPLENS_DELAY_MODE")},
      {"--delay-patterns", "LIST", "As for trace", text_setter(options.patterns)},
      {"--seed", "N", "Each trial's seed follows from it\nDefault: random",
       [&](const std::string& text) -> Status {
         WL_ASSIGN(options.seed, trace::parse_number(text, 0, UINT64_MAX));
         return {};
       }},
      {"--stop-on-first,!--no-stop-on-first", "", "Stop at the first reproduction\nDefault: on",
       switch_setter(options.stop_on_first)},
      {"--resume,!--no-resume", "", kResumeHelp, switch_setter(options.resume)},
      {"-o,--output-dir", "DIR", "Default: the current directory", path_setter(options.output_dir)},
      {"-m,--dump", "FILE", "The delays that reproduced\nDefault: DIR/triggering_config.json",
       path_setter(options.dump)},
      {"--report", "FILE", "Default: DIR/stress_report.json", path_setter(options.report)},
  };
  add_campaign_options(command, flags->shared);
  return command;
}

}  // namespace warplens::cli
