#include "cli/analyze.h"

#include <fmt/format.h>

#include "query/matches.h"
#include "query/value_text.h"
#include "support/json_text.h"
#include "trace/read/summary.h"

namespace warplens::cli {
namespace {

/// With several traces, the text has each one's path above it and the JSON is a map from paths.
Status add_summary(const std::filesystem::path& trace, bool json, bool several,
                   std::string& report) {
  WL_ASSIGN(const query::WarpReport found, query::summarize_warps(trace));
  for (const std::string& warning : found.warnings) warn(warning);
  if (!found.summary) {
    if (!several) return Error{"No records found in trace file."};
    warn(trace.native() + " has no records");
  } else if (json) {
    if (several)
      report += fmt::format("{}{}:", report.empty() ? '{' : ',', json_string(trace.native()));
    report += analysis::warp_summary_json(*found.summary);
  } else {
    if (several) report += fmt::format("{}{}", report.empty() ? "" : "\n", printable(trace));
    report += analysis::warp_summary_text(*found.summary);
  }
  return {};
}

int run_analyze_warps(const AnalyzeOptions& options) {
  int status = 0;
  std::string report;
  bool several = options.paths.size() > 1;
  for (const std::string& path : options.paths) {
    const auto traces = trace::find_traces(path);
    if (!traces.ok()) return fail(traces.error());
    several |= traces->front() != path;
    for (const std::filesystem::path& trace : *traces) {
      const Status added = add_summary(trace, options.json, several, report);
      if (!added.ok()) status = fail(added.error());
    }
  }
  if (report.empty()) return status != 0 ? status : fail({"No records found in any trace file."});
  if (options.json) report = query::indented(several ? report + '}' : report) + '\n';
  return std::max(status, write_report(report, options.output));
}

}  // namespace

Command analyze_warps_command() {
  return trace_analyzer({.name = "warp-summary",
                         .help = "Which warps finished, which did not and which never ran",
                         .examples = {"warplens analyze warp-summary trace.ndjson"}},
                        run_analyze_warps);
}

}  // namespace warplens::cli
