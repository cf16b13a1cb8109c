#include "query/groups.h"

#include <fmt/format.h>

#include "query/printer.h"
#include "query/value_text.h"
#include "support/json_text.h"
#include "support/text.h"

namespace warplens::query {
namespace {

constexpr size_t kRankDigits = 16;

Status count_in_parts(const Query& query, Matches& matches, Sorter& parts) {
  for (bool more = true; more;) {
    GroupCounts counts;
    for (std::string json; !counts.full();) {
      WL_ASSIGN(const Record* record, matches.next_to_group(query.group_by));
      more = record != nullptr;
      if (!more) break;
      ++counts[json.assign(value_of(*record, query.group_by))];
    }
    for (const auto& [json, count] : counts.all())
      WL_TRY(parts.add(group_key(json), std::to_string(count)));
  }
  return {};
}

/// Adds up each group's parts. The keys of `ranked` put the largest group first.
Status rank(Sorter& parts, Sorter& ranked) {
  std::string group;
  uint64_t total = 0;
  const auto end_group = [&]() -> Status {
    if (total == 0) return {};
    return ranked.add(fmt::format("{:0{}x}{}", ~total, kRankDigits, group), std::to_string(total));
  };
  const auto add_part = [&](std::string_view key, std::string_view count) -> Status {
    if (key != group) {
      WL_TRY(end_group());
      group = key;
      total = 0;
    }
    total += parse_unsigned(count).value_or(0);
    return {};
  };
  WL_TRY(parts.replay(add_part));
  return end_group();
}

class CountPrinter {
 public:
  CountPrinter(const Query& query, Output& output)
      : query_(query), output_(output), title_(to_upper_ascii(query.group_by)) {
    if (!query.header) return;
    label_width_ = make_printable(title_) + kTitleMargin;
    count_width_ = kCountTitle.size() + kTitleMargin;
  }

  Status survey(std::string_view key, std::string_view count) {
    std::string text = cell(key);
    label_width_ = std::max(label_width_, make_printable(text));
    count_width_ = std::max(count_width_, count.size());
    has_numbers_ |= is_number(json_of(key));
    has_words_ |= !is_number(json_of(key)) && !text.empty();
    return {};
  }

  Status print(std::string_view key, std::string_view count) {
    std::string& out = output_.text();
    const bool first = !std::exchange(started_, true);
    switch (query_.layout) {
      case Layout::kTable:
        if (first && query_.header) print_table_row(title_, kCountTitle);
        print_table_row(cell(key), count);
        break;
      case Layout::kCsv:
        if (first && query_.header) print_csv_row(json_string(query_.group_by), "count");
        print_csv_row(json_string_or_number(key), count);
        break;
      case Layout::kJson:
        out += fmt::format("{}\n  {}: {}", first ? '{' : ',', json_string(label_of(key)), count);
        break;
      case Layout::kNdjson:
        out += fmt::format("{{{}:{},\"count\":{}}}\n", json_string(query_.group_by), json_of(key),
                           count);
        break;
    }
    return output_.drain();
  }

  void finish() {
    if (!started_) output_.text() += kNoRecords;
    if (started_ && query_.layout == Layout::kJson) output_.text() += "\n}\n";
  }

 private:
  static constexpr std::string_view kCountTitle = "COUNT";
  static constexpr size_t kTitleMargin = 2;

  static std::string cell(std::string_view key) {
    return std::string(json_of(key) == "null" ? "" : label_of(key));
  }

  static std::string json_string_or_number(std::string_view key) {
    return is_number(json_of(key)) ? cell(key) : json_string(cell(key));
  }

  void print_table_row(std::string label, std::string_view count) {
    const size_t padding = label_width_ - make_printable(label);
    label.insert(has_numbers_ && !has_words_ ? 0 : label.size(), padding, ' ');
    output_.text() += fmt::format("{}  {:>{}}\n", label, count, count_width_);
  }

  void print_csv_row(std::string_view json, std::string_view count) {
    append_csv_field(json, output_.text());
    output_.text().append(1, ',').append(count).append(1, '\n');
  }

  const Query& query_;
  Output& output_;
  std::string title_;
  size_t label_width_ = 0;
  size_t count_width_ = 0;
  bool has_numbers_ = false;
  bool has_words_ = false;
  bool started_ = false;
};

Status replay_top(Sorter& ranked, uint64_t top, const Sorter::Visit& visit) {
  uint64_t place = 0;
  return ranked.replay([&](std::string_view key, std::string_view count) {
    return place++ < top ? visit(key.substr(kRankDigits), count) : Status();
  });
}

}  // namespace

Status print_counts(const Query& query, Matches& matches, Output& output) {
  Sorter parts, ranked;
  WL_TRY(count_in_parts(query, matches, parts));
  WL_TRY(rank(parts, ranked));
  CountPrinter printer(query, output);
  if (query.layout == Layout::kTable) {
    WL_TRY(replay_top(ranked, query.top, std::bind_front(&CountPrinter::survey, &printer)));
  }
  WL_TRY(replay_top(ranked, query.top, std::bind_front(&CountPrinter::print, &printer)));
  printer.finish();
  return {};
}

}  // namespace warplens::query
