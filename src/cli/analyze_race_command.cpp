#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include "analysis/race/checker.h"
#include "cli/analyze.h"
#include "cli/reporter.h"
#include "cli/setters.h"
#include "cli/setting_options.h"
#include "trace/settings.h"

namespace warplens::cli {
namespace {

namespace fs = std::filesystem;
namespace race = analysis::race;
using State = trace::Outcome::State;

/// Each may use memory up to the limit.
constexpr size_t kMostThreads = 16;

struct RaceOptions {
  std::vector<std::string> paths;
  GivenSettings settings;
  ReportOptions report;
};

struct Checked {
  std::string kernel;
  analysis::Findings found;
  bool had_probes = true;
  bool shared_memory_only = false;
  std::vector<std::string> warnings;
};

Result<analysis::Findings> check_records(trace::TraceReader& reader, race::CheckOptions options) {
  const trace::TraceHeader& header = reader.header();
  analysis::Findings so_far;
  options.on_finding = [&](const analysis::Finding& found) { so_far.findings.push_back(found); };
  try {
    race::Checker checker(header.kernel, header.launch, std::move(options));
    trace::RecordBatch batch;
    for (bool more = true; more;) {
      WL_ASSIGN(more, reader.next(batch));
      if (!batch.heads().empty()) checker.add(reader.sites(), batch);
    }
    return checker.finish(reader.outcome());
  } catch (const std::exception& error) {
    so_far.unchecked.push_back(
        {header.launch.unmangled_name, std::string("the checker failed: ") + error.what()});
    return so_far;
  }
}

Result<Checked> check_trace(const fs::path& path, const race::CheckOptions& options) {
  WL_ASSIGN(const auto reader, trace::TraceReader::open(path));
  Checked checked{.kernel = reader->header().launch.unmangled_name};
  WL_ASSIGN(checked.found, check_records(*reader, options));
  std::vector<analysis::Unchecked>& unchecked = checked.found.unchecked;
  if (reader->outcome().state != State::kComplete && unchecked.empty()) {
    unchecked.push_back({checked.kernel, reader->outcome().reason});
  }
  if (reader->skipped_data()) {
    unchecked.push_back({checked.kernel, "its trace holds data of a later warplens"});
  }
  checked.had_probes = reader->outcome().state != State::kNative;
  checked.shared_memory_only =
      options.shared_memory_only || reader->header().kernel->selection.shared_memory_only;
  checked.warnings = reader->warnings();
  return checked;
}

void collect(Checked checked, report::Collector& collector) {
  for (const std::string& warning : checked.warnings) warn(warning);
  collector.add(std::move(checked.found));
  if (!checked.had_probes) return;
  collector.add_checked(checked.kernel, 1);
  if (checked.shared_memory_only) {
    collector.add(report::Skipped{std::string(report::kGlobalMemorySkipped)});
  }
}

/// Returns whether every trace could be read.
bool check_traces(const std::vector<fs::path>& traces, const race::CheckOptions& options,
                  report::Collector& collector) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  bool all_read = true;
  const auto check_one = [&](const fs::path& path) -> Result<Checked> {
    try {
      return check_trace(path, options);
    } catch (const std::exception& error) {
      return Error{path.native() + ": " + error.what()};
    }
  };
  const auto work = [&] {
    for (size_t i = next++; i < traces.size(); i = next++) {
      Result<Checked> checked = check_one(traces[i]);
      const std::lock_guard lock(mutex);
      if (checked.ok()) {
        collect(*std::move(checked), collector);
      } else {
        all_read = false;
        fail(checked.error());
        collector.add(report::Unchecked{"", checked.error().what});
      }
    }
  };
  const size_t threads =
      std::min<size_t>({traces.size(), std::thread::hardware_concurrency(), kMostThreads});
  std::vector<std::jthread> others;
  for (size_t i = 1; i < threads; ++i) others.emplace_back(work);
  work();
  others.clear();
  return all_read;
}

/// These flags mean what they do for `check`.
Result<race::CheckOptions> check_options(const RaceOptions& options) {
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

Result<int> analyze_races(const RaceOptions& options) {
  WL_ASSIGN(const race::CheckOptions chosen, check_options(options));
  WL_ASSIGN(const std::vector<fs::path> traces, distinct_traces(options.paths));
  WL_ASSIGN(Reporter reporter, Reporter::open(options.report, options.paths));
  const bool all_read = check_traces(traces, chosen, reporter.collector());
  WL_ASSIGN(const int status, reporter.deliver(std::nullopt, STDOUT_FILENO));
  return all_read ? status : kExitUsage;
}

}  // namespace

Command analyze_races_command() {
  const auto options = std::make_shared<RaceOptions>();
  Command command{
      .name = "data-race",
      .help = "Find the races in traces of the mode race",
      .examples = {"warplens analyze data-race --memory shared out"},
      .footer = "Exit status: 0 clean, 1 findings, 2 bad usage or input, 3 not all was checked",
      .options = {traces_option(options->paths)},
      .refuses_repeats = true,
      .run = [=](const auto&) { return status_of([&] { return analyze_races(*options); }); }};
  add_report_options(command, options->report, Findings::kRaces);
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

}  // namespace warplens::cli
