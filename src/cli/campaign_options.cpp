#include "cli/campaign_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "campaign/library.h"
#include "campaign/local_runner.h"
#include "campaign/slurm.h"
#include "cli/commands.h"
#include "cli/trace_advice.h"
#include "support/shell_words.h"
#include "support/text.h"
#include "trace/settings_values.h"

namespace warplens::cli {
namespace {

constexpr double kLongestTimeoutS = 1e6;
constexpr uint64_t kLongestBudgetS = 1'000'000;
constexpr size_t kMostTrials = 1000;
constexpr size_t kWidestArray = 1000;

Status set_timeout(const std::string& text, std::chrono::milliseconds& timeout) {
  double seconds = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, seconds).ptr != end ||
      !(seconds > 0 && seconds <= kLongestTimeoutS)) {
    return Error{fmt::format("'{}' is not a number of seconds above 0 and up to {:.0f}", text,
                             kLongestTimeoutS)};
  }
  timeout = std::chrono::milliseconds(static_cast<int64_t>(std::ceil(seconds * 1000)));
  return {};
}

Status check_combination(const CampaignOptions& options) {
  if (options.slurm && !options.gpus.empty()) {
    return Error{"--gpus names this machine's GPUs, and --slurm runs trials elsewhere",
                 "ask Slurm for GPUs with --sbatch-option=--gpus=1"};
  }
  if (!options.slurm && !options.sbatch_options.empty()) {
    return Error{"--sbatch-option has no effect without --slurm", "add --slurm"};
  }
  if (!options.gpus.empty() &&
      options.target.variables.contains(campaign::kVisibleDevicesVariable)) {
    return Error{"both --gpus and the command's CUDA_VISIBLE_DEVICES choose the GPU", "drop one"};
  }
  return options.target.oracle.check();
}

/// Those of a shell line too, as far as splitting it finds them.
std::vector<std::string> input_files(std::vector<std::string> words) {
  std::string line = fmt::format("{}", fmt::join(words, " "));
  std::ranges::replace_if(
      line, [](char c) { return std::string_view("\t\n;&|()<='\"").find(c) != std::string::npos; },
      ' ');
  bool is_output = false;
  for (const std::string_view word : split_list(line, ' ')) {
    if (!std::exchange(is_output, word.ends_with('>'))) words.emplace_back(word);
  }
  return files_named_by(words);
}

/// CUTracer 0.3.0 leaves it to the user to set the injection, in the command or around it.
Result<std::filesystem::path> take_library(CampaignOptions& options) {
  if (const auto own = options.target.variables.extract(campaign::kInjectionVariable)) {
    return campaign::find_library(own.mapped());
  }
  std::error_code absent;
  const bool inherits_ours = std::filesystem::equivalent(
      environment_value(campaign::kInjectionVariable), campaign::own_library(), absent);
  if (options.library.empty() && inherits_ours) return campaign::own_library();
  return campaign::find_library(options.library);
}

void say(const std::string& line) { std::fprintf(stderr, "%s\n", printable(line).c_str()); }

}  // namespace

void add_campaign_options(Command& command, CampaignOptions& options,
                          std::string_view timeout_help) {
  campaign::Target& target = options.target;
  const std::vector<Option> shared{
      {.flags = "--failure",
       .value_name = "STATUSES",
       .help =
           fmt::format("The exit statuses that mean that the race showed: nonzero, zero or a comma "
                       "list\nDefault: {}",
                       target.oracle.failure == campaign::Failure::kZero ? "zero" : "nonzero"),
       .set = [&](const std::string& value) { return target.oracle.set_failure(value); },
       .suggestions = {"nonzero", "zero"}},
      {"--not-interesting-exit-codes", "LIST",
       "The statuses that mean that it did not; any that is left is an infrastructure error",
       [&](const std::string& value) -> Status {
         WL_ASSIGN(target.oracle.not_interesting, campaign::parse_exit_codes(value));
         return {};
       }},
      {"--timeout", "SECONDS",
       fmt::format("{}\nDefault: {}", timeout_help, target.timeout / std::chrono::seconds(1)),
       [&](const std::string& value) { return set_timeout(value, target.timeout); }},
      {"--timeout-reproduces", "", "A timeout counts as a reproduction, for hangs",
       switch_setter(target.oracle.timeout_reproduces)},
      {"-k,--kernel-filters", "LIST", "Delay only kernels whose names hold one of these",
       text_setter(target.kernel_filters)},
      {"--gpus", "LIST", "Run one trial at a time on each of these GPUs, as in 0,1; or all",
       [&](const std::string& value) -> Status {
         WL_ASSIGN(options.gpus, campaign::parse_gpus(value));
         return {};
       }},
      {"--slurm", "", "Run the trials as Slurm job arrays", switch_setter(options.slurm)},
      {"--slurm-width", "N",
       fmt::format("The most trials in the queue at once\nDefault: {}", options.slurm_width),
       count_setter(options.slurm_width, 1, kWidestArray)},
      {.flags = "--sbatch-option",
       .value_name = "OPTION",
       .help = "Passed to sbatch, as in --sbatch-option=--gpus=1. Repeatable",
       .set =
           [&](const std::string& value) {
             options.sbatch_options.push_back(value);
             return Status();
           },
       .is_repeatable = true},
      {"--library,--cutracer-so", "PATH", "The library to inject", text_setter(options.library)},
      {"-v,--verbose", "", "Say more about each trial", switch_setter(options.verbose)},
  };
  command.options.insert(command.options.end(), shared.begin(), shared.end());
  command.takes_command = true;
}

Option budget_option(std::chrono::milliseconds& budget) {
  return {"--budget", "SECONDS",
          fmt::format("Stop reproducing after this long\nDefault: {}",
                      budget / std::chrono::seconds(1)),
          [&budget](const std::string& value) -> Status {
            WL_ASSIGN(const uint64_t seconds, trace::parse_number(value, 1, kLongestBudgetS));
            budget = std::chrono::seconds(seconds);
            return {};
          }};
}

Option trials_option(size_t& trials) {
  return {"--trials", "N", fmt::format("For each of the two failure rates\nDefault: {}", trials),
          count_setter(trials, 1, kMostTrials)};
}

int resolve_target(CampaignOptions& options, std::vector<std::string> words) {
  campaign::Target& target = options.target;
  for (; !words.empty() && is_assignment(words[0]); words.erase(words.begin())) {
    const size_t equals = words[0].find('=');
    target.variables[words[0].substr(0, equals)] = words[0].substr(equals + 1);
  }
  if (words.empty()) return fail({"there is no command to run", "write it after --"}, kExitUsage);
  if (words[0].starts_with('-')) {
    return fail({fmt::format("'{}' is not a command", words[0]), "put options before the --"},
                kExitUsage);
  }
  if (const Status valid = check_combination(options); !valid.ok()) {
    return fail(valid.error(), kExitUsage);
  }
  const bool is_found_here = !options.slurm && !target.variables.contains("PATH");
  if (const auto failure = is_found_here ? why_unrunnable("", words) : std::nullopt) {
    return fail(failure->error, failure->status);
  }
  const auto library = take_library(options);
  if (!library.ok()) return fail(library.error());
  if (const auto warning = scrubbing_launcher(words)) warn(*warning);
  target.library = *library;
  target.inputs = input_files(words);
  target.command = std::move(words);
  return 0;
}

campaign::Listener make_listener(const CampaignOptions& options) {
  campaign::Listener listener{.progress = say, .warn = warn};
  if (options.verbose) listener.detail = say;
  return listener;
}

Result<std::unique_ptr<campaign::Runner>> make_runner(const CampaignOptions& options,
                                                      const std::filesystem::path& work_dir) {
  campaign::catch_interrupts();
  if (options.slurm) {
    return campaign::make_slurm_runner(
        {work_dir / "slurm", options.sbatch_options, options.slurm_width, make_listener(options)});
  }
  return campaign::make_local_runner(options.gpus, make_listener(options));
}

int fail_campaign(const Error& problem) {
  const int signal = campaign::interruption();
  return fail(problem, signal == 0 ? kExitFailure : 128 + signal);
}

}  // namespace warplens::cli
