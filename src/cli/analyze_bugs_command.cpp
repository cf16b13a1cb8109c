// `analyze all`, `data-race` and `deadlock`, which differ in what they seek.
#include <unistd.h>

#include <algorithm>

#include "cli/analyze.h"
#include "cli/analyze_traces.h"
#include "cli/setters.h"
#include "cli/setting_options.h"
#include "trace/settings.h"

namespace warplens::cli {
namespace {

namespace race = analysis::race;

struct SearchOptions {
  std::vector<std::string> paths;
  GivenSettings settings;
  ReportOptions report;
};

/// These flags mean what they do for `check`.
Result<race::CheckOptions> check_options(const SearchOptions& options) {
  trace::Settings settings;
  for (const trace::SettingSpec& spec : trace::setting_specs()) {
    const auto given = options.settings.find(spec.variable);
    if (given == options.settings.end()) continue;
    if (const Status applied = spec.apply(given->second, settings); !applied.ok()) {
      return Error{std::string(spec.long_flag()) + ": " + applied.error().what,
                   applied.error().hint};
    }
  }
  race::CheckOptions chosen{.shared_memory_only = settings.selection.shared_memory_only};
  if (settings.memory_limit_mb != 0) chosen.memory_limit_bytes = settings.memory_limit_mb << 20;
  return chosen;
}

Result<int> search(const SearchOptions& options, std::string_view sought) {
  WL_ASSIGN(const race::CheckOptions chosen, check_options(options));
  WL_ASSIGN(const auto traces, distinct_traces(options.paths));
  WL_ASSIGN(Reporter reporter, Reporter::open(options.report, options.paths));
  const bool has_read_all = analyze_traces(traces, sought, chosen, reporter);
  WL_ASSIGN(const int status, reporter.deliver(std::nullopt, STDOUT_FILENO));
  return has_read_all ? status : kExitUsage;
}

Command seeking(std::string_view sought, Command command) {
  const auto options = std::make_shared<SearchOptions>();
  command.options = {
      traces_option(options->paths),
      {"--arch", "ARCH", "Accepted for CUTracer's scripts; a trace names its own architecture",
       [](const std::string&) { return Status(); }}};
  command.refuses_repeats = true;
  command.run = [=](const auto&) { return status_of([&] { return search(*options, sought); }); };
  const bool seeks_races = sought != report::kHangs;
  add_report_options(command, options->report, seeks_races ? Findings::kRaces : Findings::kHangs);
  if (!seeks_races) return command;
  // Unlike `check`, it refuses an empty name.
  std::ranges::find(command.options, "--suppress", &Option::flags)->set =
      file_name_setter(options->report.suppressions);
  for (const trace::SettingSpec& spec : trace::setting_specs()) {
    if (!std::string_view(spec.flags).starts_with("--memory")) continue;
    Option option = setting_option(spec, false, options->settings);
    option.help = option.flags == "--memory"
                      ? "all, or shared to leave global memory out"
                      : "MiB that one trace may use to remember global accesses";
    command.options.push_back(std::move(option));
  }
  return command;
}

constexpr const char* kStatuses =
    "Exit status: 0 clean, 1 findings, 2 bad usage or input, 3 not all was checked";

}  // namespace

Command analyze_all_command() {
  return seeking(report::kRacesOrHangs,
                 {.name = "all",
                  .help = "Find hangs and races in one pass; `analyze TRACE` does the same",
                  .examples = {"warplens analyze all out -o report.html"},
                  .footer = kStatuses});
}

Command analyze_races_command() {
  return seeking(report::kRaces, {.name = "data-race",
                                  .help = "Find the races in traces of the mode race",
                                  .examples = {"warplens analyze data-race --memory shared out"},
                                  .footer = kStatuses});
}

Command analyze_deadlock_command() {
  return seeking(report::kHangs,
                 {.name = "deadlock",
                  .help = "Explain the hang at which a trace stops",
                  .examples = {"warplens analyze deadlock out"},
                  .footer = "Exit status: 0 no hang, 1 a hang, 2 bad usage or input, 3 undecided"});
}

}  // namespace warplens::cli
