#include "cli/analyze_report.h"

#include <fmt/format.h>

#include "trace/selection_text.h"

namespace warplens::cli {

using Json = nlohmann::ordered_json;

int report_on_traces(const AnalyzeOptions& options,
                     const std::function<Result<TraceReport>(trace::TraceReader&)>& analyze) {
  Json all = Json::array();
  std::string text;
  const int status = for_each_trace(options.paths, [&](trace::TraceReader& reader) -> Status {
    WL_ASSIGN(TraceReport report, analyze(reader));
    const trace::TraceHeader& header = reader.header();
    for (const std::string& phrase : describe_narrowing(header.kernel->selection)) {
      report.notes.push_back("the trace covers only " + phrase);
    }
    if (!reader.outcome().reason.empty() &&
        reader.outcome().state != trace::Outcome::State::kUnknown) {
      report.notes.push_back("the trace is not complete: " + reader.outcome().reason);
    }
    const std::string path = reader.input().path();
    const std::string& kernel = header.launch.unmangled_name.empty() ? header.kernel->mangled_name
                                                                     : header.launch.unmangled_name;
    Json json = {{"path", path}, {"kernel_name", kernel}, {"notes", report.notes}};
    json.update(report.json);
    all.push_back(std::move(json));
    text += fmt::format("{}{}\nKernel: {}\n{}", text.empty() ? "" : "\n", printable(path),
                        printable(kernel), report.text);
    for (const std::string& note : report.notes) text += fmt::format("Note: {}\n", printable(note));
    return {};
  });
  if (all.empty() && status != 0) return status;
  if (options.json) {
    std::error_code ignored;
    const bool one_file =
        options.paths.size() == 1 && !std::filesystem::is_directory(options.paths[0], ignored);
    text = (one_file ? all[0] : all).dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
  }
  return std::max(status, write_report(text, options.output));
}

Json spread_json(const analysis::CtaCounts& counts) {
  const auto spread = counts.spread();
  return {{"min", spread.min},
          {"max", spread.max},
          {"avg", spread.average},
          {"sample_ctas", spread.ctas}};
}

std::string spread_text(const analysis::CtaCounts& counts) {
  const auto spread = counts.spread();
  const std::string each = spread.min == spread.max
                               ? std::to_string(spread.min)
                               : fmt::format("{} to {}", spread.min, spread.max);
  return fmt::format("{} ({} per CTA in {} CTA{})", counts.total(), each, spread.ctas,
                     spread.ctas == 1 ? "" : "s");
}

}  // namespace warplens::cli
