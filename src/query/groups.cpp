#include "query/groups.h"

#include <fmt/format.h>

#include "query/printer.h"
#include "query/value_text.h"
#include "support/json_text.h"

namespace warplens::query {
namespace {

constexpr size_t kHashNodeBytes = 80;

/// A banner is not quoted, so in CSV each comma in it starts a cell.
std::string banner_label(std::string label, Layout layout) {
  make_printable(label);
  if (layout != Layout::kCsv) return label;
  std::string guarded;
  for (size_t at = 0; at < label.size(); ++at) {
    guarded += label[at];
    const std::string_view rest = std::string_view(label).substr(at + 1);
    if (label[at] == ',' && (starts_formula(rest) || rest.starts_with('"'))) guarded += '\'';
  }
  return guarded;
}

class GroupPrinter {
 public:
  GroupPrinter(const Query& query, Output& output, std::optional<analysis::WarpSummary> summary)
      : query_(query), output_(output), summary_(std::move(summary)), kept_(query.window) {}

  /// Takes the records in the order of their groups.
  Status add(std::string_view key, std::string_view packed) {
    if (key != key_) {
      WL_TRY(print_group());
      key_ = key;
    }
    return kept_.add(packed);
  }

  Status finish() {
    WL_TRY(print_group());
    std::string& out = output_.text();
    if (!started_) {
      out += kNoRecords;
    } else if (query_.layout == Layout::kJson) {
      if (summary_) {
        out += "\n  },\n  \"warp_summary\": ";
        append_indented(analysis::warp_summary_json(*summary_), 1, out);
      }
      out += "\n}\n";
    } else if (query_.layout == Layout::kTable && summary_) {
      out += analysis::warp_summary_text(*summary_);
    }
    return {};
  }

 private:
  Status print_group() {
    if (kept_.size() == 0) return {};
    std::string& out = output_.text();
    const size_t depth = summary_ ? 2 : 1;
    if (query_.layout == Layout::kJson) {
      out += started_ ? "," : summary_ ? "{\n  \"groups\": {" : "{";
      append_line_break(depth, out);
      out += json_string(label_of(key_)) + ": ";
    } else if (query_.layout != Layout::kNdjson) {
      out += fmt::format("\n=== Group: {} ({} records) ===\n",
                         banner_label(std::string(label_of(key_)), query_.layout), kept_.size());
    }
    started_ = true;
    Printer printer(query_, output_, json_of(key_), depth);
    WL_TRY(kept_.print(printer));
    printer.finish();
    return {};
  }

  const Query& query_;
  Output& output_;
  std::optional<analysis::WarpSummary> summary_;
  KeptRecords kept_;
  std::string key_;
  bool started_ = false;
};

}  // namespace

std::string group_key(std::string_view json) {
  if (json.empty()) json = "null";
  std::string key = json == "null"    ? "None"
                    : json == "true"  ? "True"
                    : json == "false" ? "False"
                                      : "";
  if (key.empty()) append_cell(json, key);
  return key.append(1, '\0').append(json);
}

std::string_view label_of(std::string_view group_key) {
  return group_key.substr(0, group_key.rfind('\0'));
}

std::string_view json_of(std::string_view group_key) {
  return group_key.substr(group_key.rfind('\0') + 1);
}

uint64_t& GroupCounts::operator[](const std::string& key) {
  const auto [entry, added] = counts_.try_emplace(key);
  if (added) bytes_ += kHashNodeBytes + key.size();
  return entry->second;
}

Status print_groups(const Query& query, Matches& matches, Output& output) {
  Sorter sorter;
  GroupCounts seen;
  analysis::WarpStates warps;
  for (std::string packed;; packed.clear()) {
    WL_ASSIGN(const Record* record, matches.next_to_group(query.group_by));
    if (!record) break;
    if (query.group_by == "warp") WL_TRY(observe_warp(*record, warps));
    const std::string key = group_key(value_of(*record, query.group_by));
    // Only saves sorting: the window is applied again afterwards.
    const bool counted = !query.window.from_end && (!seen.full() || seen.contains(key));
    if (counted && ++seen[key] > query.window.size) continue;
    pack(*record, packed);
    WL_TRY(sorter.add(key, packed));
  }
  GroupPrinter printer(query, output, warps.summarize(matches.expected_warps()));
  WL_TRY(sorter.replay(
      [&](std::string_view key, std::string_view packed) { return printer.add(key, packed); }));
  return printer.finish();
}

}  // namespace warplens::query
