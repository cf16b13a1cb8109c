#include "analysis/hang/sampled.h"

#include "analysis/sampling.h"

namespace warplens::analysis::hang {

void allow_for_sampling(const trace::Selection& selection, const trace::LaunchInfo& launch,
                        Snapshot& snapshot) {
  if (!leaves_clusters_out(selection, launch)) return;
  const Geometry geometry(launch);
  const uint64_t first = selection.end_clusters;
  const uint64_t end = first + selection.clusters_left_out(geometry.clusters());
  std::erase_if(snapshot.ctas, [&](const CtaState& state) {
    const auto cluster = static_cast<uint64_t>(geometry.cluster_of(state.cta));
    return cluster >= first && cluster < end;
  });
  snapshot.finished_ctas.reset();
  snapshot.others_are_running = true;
}

}  // namespace warplens::analysis::hang
