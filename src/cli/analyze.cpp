#include "cli/analyze.h"

#include <fmt/format.h>

#include <set>

#include "cli/output_file.h"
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

std::span<const Analyzer> analyzers() {
  static const std::vector<Analyzer> all = {
      {"data-race",
       "Find the races in traces of the mode race",
       run_analyze_races,
       {{"--memory", "KIND", "all, or shared to leave global memory out"},
        {"--memory-limit-mb", "N", "MiB that one trace may use to remember global accesses"},
        {"--suppress", "FILE", kSuppressHelp},
        {"--sanitizer-log", "FILE", kSanitizerLogHelp},
        {"--verbose", nullptr, kVerboseHelp}}},
      {"deadlock",
       "Explain the hang at which a trace stops",
       run_analyze_deadlock,
       {{"--arch", "ARCH", "Accepted for CUTracer's scripts; a trace names its own architecture"}}},
      {"warp-summary", "Which warps finished, which did not and which never ran",
       run_analyze_warps},

      {"tma", "Recover tensors and tiles from a tma_trace", run_analyze_tma},
      {"mma", "Recover the shapes and types of tensor core operations from a reg_trace",
       run_analyze_mma},
      {"ipc",
       "Merge Proton's cycles with a histogram's instruction counts",
       run_analyze_ipc,
       {{"--chrome-trace", "FILE", "Proton's Chrome trace"},
        {"--cutracer-trace", "FILE", "The histogram of the same launch"},
        {"--cutracer-log", "FILE", "The main log, which gives the block size"},
        {"--kernel-hash", "HEX", "The kernel's checksum; by default from the histogram's name"}},
       false},
  };
  return all;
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

int run_analyzer(const Analyzer& analyzer, const AnalyzeOptions& options) {
  std::vector<std::string> inputs = options.paths;
  for (const AnalyzerOption& option : analyzer.options) {
    const bool is_file = option.value_name && std::string_view(option.value_name) == "FILE";
    if (is_file && options.given.contains(option.name)) {
      inputs.push_back(options.given.at(option.name));
    }
  }
  const Status distinct = check_not_an_input(options.output, inputs);
  return distinct.ok() ? analyzer.run(options) : fail(distinct.error(), kExitUsage);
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
