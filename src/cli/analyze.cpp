#include "cli/analyze.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "cli/output_file.h"
#include "cli/root_command.h"
#include "cli/setters.h"
#include "support/files.h"
#include "trace/read/summary.h"

namespace warplens::cli {
namespace {

Status visit_trace(const std::filesystem::path& path,
                   const std::function<Status(trace::TraceReader&)>& visit) {
  WL_ASSIGN(const auto reader, trace::TraceReader::open(path));
  WL_TRY(visit(*reader));
  for (const std::string& warning : reader->warnings()) warn(warning);
  return {};
}

}  // namespace

Command analyze_command() {
  return {.name = "analyze",
          .help = "Draw conclusions from traces",
          .examples = {"warplens analyze all out"},
          .subcommands = {analyze_all_command(), analyze_races_command(),
                          analyze_deadlock_command(), analyze_warps_command(),
                          analyze_tma_command(), analyze_mma_command(), analyze_ipc_command()}};
}

std::vector<std::string> with_implied_analyzer(std::vector<std::string> arguments) {
  if (arguments.size() < 2 || arguments[0] != "analyze") return arguments;
  const std::string& word = arguments[1];
  const std::vector<Command> analyzers = analyze_command().subcommands;
  if (word == "-h" || word == "--help" || std::ranges::count(analyzers, word, &Command::name) > 0) {
    return arguments;
  }
  // Any other plain word is more likely a misspelt analyzer than a missing trace.
  std::error_code absent;
  if (word.starts_with('-') || word.find_first_of("./") != word.npos ||
      std::filesystem::exists(word, absent)) {
    arguments.insert(arguments.begin() + 1, "all");
  }
  return arguments;
}

Option traces_option(std::vector<std::string>& paths) {
  return {.flags = "TRACE",
          .value_name = "PATH",
          .help = "Traces, folders of traces, or -",
          .set = if_trace_or_folder(list_appender(paths)),
          .is_required = true,
          .is_repeatable = true};
}

Command trace_analyzer(Command command, int (*run)(const AnalyzeOptions& options)) {
  const auto options = std::make_shared<AnalyzeOptions>();
  const auto set_format = [=](const std::string& format) {
    options->json = format == "json";
    return Status();
  };
  command.options = {traces_option(options->paths),
                     {.flags = "-f,--format",
                      .value_name = "TEXT",
                      .help = "text by default",
                      .set = set_format,
                      .choices = {"text", "json"}},
                     {"-o,--output", "FILE", "Write to a file", text_setter(options->output)}};
  command.refuses_repeats = true;
  command.run = [=](const auto&) {
    const Status distinct = check_not_an_input(options->output, options->paths);
    return distinct.ok() ? run(*options) : fail(distinct.error(), kExitUsage);
  };
  return command;
}

Result<std::vector<std::filesystem::path>> distinct_traces(const std::vector<std::string>& paths) {
  std::vector<std::filesystem::path> traces;
  std::set<std::filesystem::path> seen;
  for (const std::string& path : paths) {
    WL_ASSIGN(const auto found, trace::find_traces(path));
    for (const std::filesystem::path& trace : found) {
      std::error_code unnamed;
      const std::filesystem::path real = std::filesystem::canonical(trace, unnamed);
      if (seen.insert(unnamed ? trace : real).second) traces.push_back(trace);
    }
  }
  return traces;
}

int for_each_trace(const std::vector<std::string>& paths,
                   const std::function<Status(trace::TraceReader&)>& visit) {
  int status = 0;
  for (const std::string& path : paths) {
    const auto traces = trace::find_traces(path);
    if (!traces.ok()) return fail(traces.error());
    for (const std::filesystem::path& trace : *traces) {
      const Status visited = visit_trace(trace, visit);
      if (!visited.ok()) status = fail(visited.error());
    }
  }
  return status;
}

int write_report(const std::string& report, const std::string& output) {
  if (output.empty()) {
    fmt::print("{}", report);
    return 0;
  }
  std::error_code ignored;  // Writing reports it.
  std::filesystem::create_directories(std::filesystem::path(output).parent_path(), ignored);
  const Status written = write_output_file(output, bytes_of(report));
  if (!written.ok()) return fail(written.error());
  fmt::print(stderr, "Output written to {}\n", output);
  return 0;
}

}  // namespace warplens::cli
