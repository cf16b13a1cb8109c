#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/root_command.h"
#include "cli/setters.h"
#include "query/value_text.h"
#include "support/json_text.h"
#include "validate/validate.h"

namespace warplens::cli {
namespace {

using validate::Comparison;

struct CompareOptions {
  std::string text_trace;
  std::string json_trace;
  bool quiet = false;
  bool json = false;
};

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

int run_compare(const CompareOptions& options) {
  const Comparison result = validate::compare(options.text_trace, options.json_trace);
  if (!options.quiet) options.json ? print_json(result) : print_text(options, result);
  return result.differences.empty() ? 0 : kExitFailure;
}

}  // namespace

Command compare_command() {
  const auto options = std::make_shared<CompareOptions>();
  return {
      .name = "compare",
      .help = "Check that a text trace and another agree",
      .examples = {"warplens compare trace.log trace.ndjson"},
      .footer = "Exit status: 0 they agree, 1 they do not, 2 bad usage",
      .options = {{.flags = "TEXT_FILE",
                   .value_name = "FILE",
                   .help = "A text trace, or -",
                   .set = if_trace(text_setter(options->text_trace)),
                   .is_required = true},
                  {.flags = "JSON_FILE",
                   .value_name = "FILE",
                   .help = "A trace in any other format, or -",
                   .set = if_trace(text_setter(options->json_trace)),
                   .is_required = true},
                  {"-q,--quiet", "", "Only set the exit status", switch_setter(options->quiet)},
                  {"--json", "", "Print JSON", switch_setter(options->json)}},
      .refuses_repeats = true,
      .run = [=](const auto&) { return run_compare(*options); },
  };
}

}  // namespace warplens::cli
