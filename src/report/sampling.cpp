#include "report/sampling.h"

#include <fmt/core.h>

#include "analysis/sampling.h"

namespace warplens::report {

Skipped skipped_repeats(uint32_t launches_per_shape, uint64_t count) {
  return {fmt::format("launches after the first {} of each kernel and shape, by --fast or "
                      "--launches-per-shape",
                      launches_per_shape),
          count};
}

std::optional<Skipped> skipped_clusters(const trace::Selection& selection,
                                        const trace::LaunchInfo& launch) {
  if (!analysis::leaves_clusters_out(selection, launch)) return std::nullopt;
  return Skipped{fmt::format(
      "all but the first and last {} CTAs or clusters of a grid, by --fast or --end-clusters",
      selection.end_clusters)};
}

}  // namespace warplens::report
