// From findings to the delays that may make their races go the other way.
#pragma once

#include <span>

#include "analysis/finding.h"
#include "campaign/points.h"

namespace warplens::campaign {

struct Perturbation {
  size_t finding = 0;
  size_t side = 0;
  std::vector<ListedPoint> points;  ///< On, and all with one method, target and length.
};

/// Whether timing can decide it.
bool is_race(const analysis::Finding& finding);

/// A value for --kernel-filters that selects at least these findings' kernels.
std::string kernel_filters_for(std::span<const analysis::Finding> findings);

/// The likeliest first. `sites` is a dump of the kernels as the command runs them. A side whose
/// instruction is not there is looked for by its source line.
std::vector<Perturbation> perturbations_for(std::span<const analysis::Finding> findings,
                                            const trace::DelayConfig& sites);

trace::DelayConfig config_of(const Perturbation& perturbation, const trace::DelayConfig& sites);

/// As "stall warp 0 for 20 us".
std::string describe_delay(const trace::DelayPoint& point);

}  // namespace warplens::campaign
