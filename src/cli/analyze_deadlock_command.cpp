#include <unistd.h>

#include "cli/analyze.h"
#include "cli/deadlock_summary.h"
#include "cli/hang_report.h"
#include "cli/reporter.h"
#include "debugger/records.h"

namespace warplens::cli {
namespace {

using Json = nlohmann::ordered_json;

struct DeadlockOptions {
  std::vector<std::string> paths;
  ReportOptions report;
};

struct Examined {
  report::Collector& collector;
  Json traces = Json::array();
  std::string text;
};

Status examine_trace(const std::filesystem::path& path, Examined& all) {
  if (debugger::is_debugger_trace(path)) {
    WL_ASSIGN(const auto examinations, debugger::read_records(path));
    all.text += collect_examinations(examinations, all.collector);
    return {};
  }
  WL_ASSIGN(const auto reader, trace::TraceReader::open(path));
  WL_ASSIGN(const TraceEnd end, read_to_end(*reader));
  for (const std::string& warning : reader->warnings()) warn(warning);
  const trace::LaunchInfo& launch = reader->header().launch;
  const trace::Outcome& outcome = reader->outcome();
  if (outcome.state == trace::Outcome::State::kNative) {
    all.collector.add(
        report::Unchecked{launch.unmangled_name, "it ran without probes: " + outcome.reason});
    return {};
  }
  all.collector.add_checked(launch.unmangled_name, 1);
  all.traces.push_back(warps_json(path, launch.unmangled_name, end));
  if (end.is_whole) return {};
  all.text += warps_text(all.traces.back());
  for (analysis::Finding finding : end.diagnosis.findings) {
    finding.launch_id = launch.grid_launch_id;
    all.collector.add(std::move(finding));
  }
  if (end.diagnosis.findings.empty()) {
    all.collector.add(report::Unchecked{
        launch.unmangled_name,
        "the trace stops before the kernel's end, but proves no hang (" + outcome.reason + ")"});
  }
  return {};
}

Result<int> analyze_deadlocks(const DeadlockOptions& options) {
  WL_ASSIGN(const auto paths, distinct_traces(options.paths));
  WL_ASSIGN(Reporter reporter, Reporter::open(options.report, options.paths));
  Examined all{reporter.collector()};
  bool all_read = true;
  for (const std::filesystem::path& path : paths) {
    const Status examined = examine_trace(path, all);
    if (examined.ok()) continue;
    all_read = false;
    fail(examined.error());
    all.collector.add(report::Unchecked{"", examined.error().what});
  }
  const std::string traces = all.traces.dump(-1, ' ', false, Json::error_handler_t::replace);
  reporter.describe({.sought = "hangs", .text = all.text, .json_keys = R"("traces":)" + traces});
  WL_ASSIGN(const int status, reporter.deliver(std::nullopt, STDOUT_FILENO));
  return all_read ? status : kExitUsage;
}

}  // namespace

Command analyze_deadlock_command() {
  const auto options = std::make_shared<DeadlockOptions>();
  Command command{
      .name = "deadlock",
      .help = "Explain the hang at which a trace stops",
      .examples = {"warplens analyze deadlock out"},
      .footer = "Exit status: 0 no hang, 1 a hang, 2 bad usage or input, 3 undecided",
      .options = {traces_option(options->paths)},
      .refuses_repeats = true,
      .run = [=](const auto&) { return status_of([&] { return analyze_deadlocks(*options); }); }};
  add_report_options(command, options->report, Findings::kHangs);
  command.options.push_back({"--arch", "ARCH",
                             "Accepted for CUTracer's scripts; a trace names its own architecture",
                             [](const std::string&) { return Status(); }});
  return command;
}

}  // namespace warplens::cli
