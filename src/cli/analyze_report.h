// What `analyze tma` and `analyze mma` share: a report for each trace, as JSON or as text.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>

#include "analysis/cta_counts.h"
#include "cli/analyze.h"

namespace warplens::cli {

struct TraceReport {
  nlohmann::ordered_json json;
  std::string text;
  std::vector<std::string> notes;
};

/// Adds the trace's name and what makes it partial. One file gives a JSON object; a folder or
/// several files give an array.
int report_on_traces(const AnalyzeOptions& options,
                     const std::function<Result<TraceReport>(trace::TraceReader&)>& analyze);

nlohmann::ordered_json spread_json(const analysis::CtaCounts& counts);
std::string spread_text(const analysis::CtaCounts& counts);

}  // namespace warplens::cli
