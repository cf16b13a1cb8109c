// Instructions per cycle: joins Proton's timed scopes with the histogram's instruction counts.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/result.h"

namespace warplens::analysis {

/// One warp's pass through one Proton scope.
struct ScopeEvent {
  std::string name;
  std::string category;
  double cycles = 0;
  double timestamp_ns = 0;
  uint64_t core = 0;
  uint64_t cta = 0;
  uint64_t local_warp = 0;
};

/// Instructions by grid-wide warp and region.
using RegionTotals = std::map<std::pair<uint64_t, uint64_t>, uint64_t>;

/// The digits that directly follow the first `marker` that has any.
std::optional<uint64_t> number_after(std::string_view text, std::string_view marker, int base = 10);

/// Sums a histogram's CSV. An error starts with the line's number.
Result<RegionTotals> sum_regions(std::string_view csv);

/// From the main log's first LAUNCH line for that kernel.
std::optional<uint64_t> find_warps_per_block(std::string_view log, uint64_t checksum);

std::string events_csv(const std::vector<ScopeEvent>& events);
std::string regions_csv(const RegionTotals& regions);

struct IpcTable {
  std::string csv;
  uint64_t events_without_region = 0;
  uint64_t regions_without_event = 0;
};

/// Pairs each warp's events, in the order of their starts, with its regions. Every event has a row.
IpcTable merge_ipc(std::vector<ScopeEvent> events, const RegionTotals& regions,
                   uint64_t warps_per_block);

}  // namespace warplens::analysis
