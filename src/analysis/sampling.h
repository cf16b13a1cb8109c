// Launches of which only the clusters at the grid's ends are checked.
#pragma once

#include "analysis/geometry.h"

namespace warplens::analysis {

inline bool leaves_clusters_out(const trace::Selection& selection,
                                const trace::LaunchInfo& launch) {
  const Geometry geometry(launch);
  return geometry.is_possible() && selection.clusters_left_out(geometry.clusters()) != 0;
}

}  // namespace warplens::analysis
