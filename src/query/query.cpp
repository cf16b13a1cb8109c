#include "query/query.h"

#include <algorithm>

#include "query/groups.h"
#include "query/printer.h"
#include "support/text.h"

namespace warplens::query {
namespace {

Result<uint64_t> print_records(const Query& query, Matches& matches, Output& output) {
  Printer printer(query, output);
  KeptRecords kept(query.window);
  const bool must_keep = query.window.from_end || printer.needs_survey();
  std::string packed;
  for (uint64_t taken = 0; query.window.from_end || taken < query.window.size; ++taken) {
    WL_ASSIGN(const Record* record, matches.next());
    if (!record) break;
    if (must_keep) {
      packed.clear();
      pack(*record, packed);
    }
    WL_TRY(must_keep ? kept.add(packed) : printer.print(*record));
  }
  WL_TRY(kept.print(printer));
  printer.finish();
  if (query.layout == Layout::kJson) output.text() += '\n';
  return printer.printed();
}

Result<uint64_t> print_answer(const Query& query, Matches& matches, Output& output) {
  if (query.group_by.empty()) return print_records(query, matches, output);
  WL_TRY(query.count ? print_counts(query, matches, output) : print_groups(query, matches, output));
  return uint64_t{0};
}

}  // namespace

Result<Answer> run(const Query& query) {
  WL_ASSIGN(Filter filter, Filter::parse(query.filters));
  std::error_code ignored;
  const std::filesystem::path source =
      query.trace == trace::kStandardInput ? "/dev/stdin" : query.trace;
  if (std::filesystem::equivalent(source, query.output, ignored)) {
    return Error{"writing " + query.output.native() + " would overwrite the input",
                 "choose another name"};
  }
  WL_ASSIGN(RecordStream stream, RecordStream::open(query.trace, query.with_source));
  WL_ASSIGN(Output output, Output::open(query.output, query.compress));
  Matches matches(stream, std::move(filter));
  const auto records = print_answer(query, matches, output);
  // What was printed before an error ends in a whole record.
  const Status finished = output.finish();
  if (output.reader_left()) return Answer{.reader_left = true};
  WL_TRY(records);
  WL_TRY(finished);
  return Answer{*records, matches.warnings()};
}

std::vector<std::string> parse_fields(std::string_view list) {
  std::vector<std::string> fields;
  if (trim_spaces(list) == "*" || to_lower_ascii(trim_spaces(list)) == "all") return fields;
  for (const std::string_view piece : split_list(list, ',')) {
    const std::string_view field = trim_spaces(piece);
    if (!field.empty() && std::ranges::find(fields, field) == fields.end())
      fields.emplace_back(field);
  }
  return fields;
}

}  // namespace warplens::query
