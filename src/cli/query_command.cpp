#include "cli/commands.h"

#include <fmt/format.h>

#include "query/query.h"

namespace warplens::cli {
namespace {

using query::Layout;

query::Window window_of(const QueryOptions& options) {
  if (options.all) return {.size = UINT64_MAX};
  return {static_cast<uint64_t>(std::max<int64_t>(options.tail.value_or(options.head), 0)),
          options.tail.has_value()};
}

Layout layout_of(const std::string& format) {
  if (format == "json") return Layout::kJson;
  if (format == "csv") return Layout::kCsv;
  return format == "ndjson" ? Layout::kNdjson : Layout::kTable;
}

}  // namespace

int run_query(const QueryOptions& options) {
  if (options.count && options.group_by.empty()) return fail({"--count requires --group-by"});
  if (options.top && !options.count) return fail({"--top requires --count"});
  if (options.compress && options.output.empty()) return fail({"--compress requires --output"});
  const auto answer = query::run({
      .trace = options.trace,
      .filters = options.filters,
      .window = window_of(options),
      .layout = layout_of(options.format),
      .fields = query::parse_fields(options.fields),
      .header = !options.no_header,
      .with_source = options.source,
      .group_by = options.group_by,
      .count = options.count,
      .top = options.top > 0 ? static_cast<uint64_t>(*options.top) : UINT64_MAX,
      .output = options.output,
      .compress = options.compress,
  });
  if (!answer.ok()) return fail(answer.error());
  if (answer->reader_left) return kExitFailure;
  for (const std::string& warning : answer->warnings) warn(warning);
  if (!options.output.empty()) {
    const std::string what =
        options.group_by.empty() ? fmt::format("{} records", answer->records) : "Output";
    fmt::print(stderr, "{} written to {}\n", what, options.output);
  }
  return 0;
}

}  // namespace warplens::cli
