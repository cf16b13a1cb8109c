#include "cli/commands.h"

#include <fmt/format.h>

#include "query/value_text.h"
#include "support/json_text.h"
#include "validate/validate.h"

namespace warplens::cli {
namespace {

using validate::Comparison;

void print_json(const Comparison& result) {
  const std::string json = fmt::format(
      R"({{"consistent":{},"record_count_match":{},"content_match":{},"text_records":{},)"
      R"("json_records":{},"unique_ctas_count":{},"unique_warps_count":{},"unique_sass_count":{},)"
      R"("differences":{}}})",
      result.differences.empty(), result.counts_match, result.contents_match, result.text_records,
      result.json_records, result.ctas, result.warps, result.instructions,
      json_strings(result.differences));
  fmt::print("{}\n", query::indented(json));
}

void print_text(const CompareOptions& options, const Comparison& result) {
  const auto name = [](const std::filesystem::path& path) { return printable(path.filename()); };
  fmt::print("Text: {}\nJSON: {}\n\n", name(options.text_trace), name(options.json_trace));
  fmt::print("Text records: {}\nJSON records: {}\n", result.text_records, result.json_records);
  fmt::print("Unique CTAs:  {}\nUnique warps: {}\nUnique SASS:  {}\n\n", result.ctas, result.warps,
             result.instructions);
  fmt::print("{}\n",
             result.differences.empty() ? "✅ Formats are consistent" : "❌ Inconsistencies found:");
  for (const std::string& difference : result.differences)
    fmt::print("   {}\n", printable(difference));
}

}  // namespace

int run_compare(const CompareOptions& options) {
  const Comparison result = validate::compare(options.text_trace, options.json_trace);
  if (!options.quiet) options.json ? print_json(result) : print_text(options, result);
  return result.differences.empty() ? 0 : kExitFailure;
}

}  // namespace warplens::cli
