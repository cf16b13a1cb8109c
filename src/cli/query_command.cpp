#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/root_command.h"
#include "cli/setters.h"
#include "query/query.h"
#include "support/text.h"

namespace warplens::cli {
namespace {

using query::Layout;

struct QueryOptions {
  std::string trace;
  int64_t head = 10;
  std::optional<int64_t> tail;
  bool all = false;
  std::vector<std::string> filters;
  std::string format = "table";
  std::string fields;
  bool no_header = false;
  bool source = false;
  std::string group_by;
  bool count = false;
  std::optional<int64_t> top;
  std::string output;
  bool compress = false;
};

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

/// As whole_number, with a sign. It is repeatable so that a value is judged even if another wins.
template <typename Number>
Option integer_option(const char* flags, const char* help, Number& number) {
  const auto set = [&number](const std::string& text) -> Status {
    const bool is_negative = text.starts_with('-');
    const auto size = parse_unsigned(std::string_view(text).substr(is_negative));
    if (!size || *size > INT64_MAX) return Error{fmt::format("'{}' is not an integer", text)};
    number = static_cast<int64_t>(*size) * (is_negative ? -1 : 1);
    return {};
  };
  return {.flags = flags, .value_name = "N", .help = help, .set = set, .is_repeatable = true};
}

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

}  // namespace

Command query_command() {
  const auto options = std::make_shared<QueryOptions>();
  return {
      .name = "query",
      .help = "Show, filter, group and count records",
      .examples = {"warplens query trace.wlt -f 'warp=3;pc=0xd0' --source",
                   "warplens query trace.wlt -g sass --count --top 5"},
      .options =
          {{.flags = "FILE",
            .value_name = "FILE",
            .help = "A trace, a file of launch events, or -",
            .set = if_trace(text_setter(options->trace)),
            .is_required = true},
           integer_option("-n,--head", "Show the first N records; 10 by default", options->head),
           integer_option("-t,--tail", "Show the last N instead", options->tail),
           {"-a,--all-lines", "", "Show all instead", switch_setter(options->all)},
           {.flags = "-f,--filter",
            .value_name = "EXPR",
            .help = "Conditions, as in 'warp=3;pc=0x10'. Repeatable",
            .set = list_appender(options->filters),
            .is_repeatable = true},
           {.flags = "--format",
            .value_name = "TEXT",
            .help = "table by default",
            .set = text_setter(options->format),
            .choices = {"table", "json", "csv", "ndjson"}},
           {"--fields", "LIST", "Comma list of keys; all by default", text_setter(options->fields)},
           {"--no-header", "", "Leave out the header of a table or CSV",
            switch_setter(options->no_header)},
           {"--source", "", "Add the keys source_file and source_line",
            switch_setter(options->source)},
           {"-g,--group-by", "KEY", "Group by this key", text_setter(options->group_by)},
           {"--count", "", "Only count each group's records", switch_setter(options->count)},
           integer_option("--top", "Only the N largest counts", options->top),
           {"-o,--output", "FILE", "Write to a file", text_setter(options->output)},
           {"--compress", "", "Compress that file with zstd", switch_setter(options->compress)}},
      .run = [=](const auto&) { return run_query(*options); },
  };
}

}  // namespace warplens::cli
