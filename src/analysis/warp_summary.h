// Which warps finished, which were still running when the trace ended, and which never showed up.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/id_set.h"

namespace warplens::analysis {

struct WarpClass {
  uint64_t count = 0;
  std::vector<std::pair<uint64_t, uint64_t>> ranges;  ///< Both ends included.
};

struct WarpSummary {
  uint64_t lowest = 0;
  uint64_t highest = 0;
  WarpClass completed;
  WarpClass in_progress;
  WarpClass missing;
};

class WarpStates {
 public:
  /// Takes each warp's records in order.
  Status observe(uint64_t warp, std::string_view sass);

  /// Nothing if no warp was seen. With 0 for `launched`, none is missing above the highest seen.
  std::optional<WarpSummary> summarize(uint64_t launched) const;

 private:
  IdSet seen_;
  IdSet exited_;
};

/// As CUTracer prints it, from its opening blank line on.
std::string warp_summary_text(const WarpSummary& summary);
/// Compact.
std::string warp_summary_json(const WarpSummary& summary);

}  // namespace warplens::analysis
