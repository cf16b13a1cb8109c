#pragma once

#include "analysis/warp_summary.h"
#include "query/filter.h"
#include "query/record_stream.h"
#include "support/progress.h"

namespace warplens::query {

/// The records of a stream that pass a filter, with progress shown while looking for them.
class Matches {
 public:
  Matches(RecordStream& stream, Filter filter) : stream_(stream), filter_(std::move(filter)) {
    stream_.screen_with(filter_);
  }

  /// Null at the end.
  Result<const Record*> next();

  /// As next(), without a header that lacks `key`: it belongs to no group.
  Result<const Record*> next_to_group(std::string_view key);

  /// 0 under a filter, where the warps that it hides are not missing.
  uint64_t expected_warps() const { return filter_.empty() ? stream_.launched_warps() : 0; }

  /// The stream's, and likely slips in a filter that no record has passed.
  std::vector<std::string> warnings() const;

 private:
  RecordStream& stream_;
  Filter filter_;
  Progress progress_{"Reading", "lines"};
  uint64_t shown_line_ = 0;
  bool found_any_ = false;
  bool ended_ = false;
};

/// Passes over a record that has no warp.
Status observe_warp(const Record& record, analysis::WarpStates& states);

struct WarpReport {
  std::optional<analysis::WarpSummary> summary;  ///< Nothing if no record has a warp.
  std::vector<std::string> warnings;
};

Result<WarpReport> summarize_warps(const std::filesystem::path& trace);

}  // namespace warplens::query
