#include "query/matches.h"

#include <algorithm>

#include "support/text.h"

namespace warplens::query {
namespace {

constexpr uint64_t kProgressLines = 1 << 14;

}  // namespace

Result<const Record*> Matches::next() {
  while (true) {
    WL_ASSIGN(const Record* record, stream_.next());
    if (stream_.line_number() - shown_line_ >= kProgressLines) {
      shown_line_ = stream_.line_number();
      progress_.update(shown_line_, stream_.input().fraction());
    }
    if (record && !filter_.matches(*record)) continue;
    (record ? found_any_ : ended_) = true;
    return record;
  }
}

std::vector<std::string> Matches::warnings() const {
  std::vector<std::string> warnings = stream_.warnings();
  if (found_any_ || !ended_) return warnings;
  // Lines that were screened out never got the added keys.
  std::ranges::move(filter_.without(RecordStream::kAddedKeys).doubts(),
                    std::back_inserter(warnings));
  return warnings;
}

Result<const Record*> Matches::next_to_group(std::string_view key) {
  while (true) {
    WL_ASSIGN(const Record* record, next());
    if (!record || !stream_.at_header() || !value_of(*record, key).empty()) return record;
  }
}

Status observe_warp(const Record& record, analysis::WarpStates& states) {
  const auto warp = parse_unsigned(value_of(record, "warp"));
  if (!warp) return {};
  const std::string_view sass = value_of(record, "sass");
  return states.observe(*warp, sass.starts_with('"') ? sass.substr(1, sass.size() - 2) : "");
}

Result<WarpReport> summarize_warps(const std::filesystem::path& trace) {
  WL_ASSIGN(RecordStream stream, RecordStream::open(trace, false));
  Matches all(stream, {});
  analysis::WarpStates states;
  while (true) {
    WL_ASSIGN(const Record* record, all.next());
    if (!record) return WarpReport{states.summarize(all.expected_warps()), stream.warnings()};
    WL_TRY(observe_warp(*record, states));
  }
}

}  // namespace warplens::query
