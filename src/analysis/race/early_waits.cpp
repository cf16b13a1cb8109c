// A reg_trace logs a wait before it executes, and without its result. What the wait orders is known
// only once its lanes have gone on.
#include "analysis/race/rules.h"

namespace warplens::analysis::race {

bool put_off_early_wait(Cluster& cluster, const Event& event) {
  using sass::Role;
  const Role role = event.ordering().role;
  if (event.is_after() || (role != Role::kMbarrierWait && role != Role::kClusterWait &&
                           role != Role::kWarpgroupWait && role != Role::kWaitMma))
    return false;
  cluster.ctas[event.rank].gatherings[event.warp].early_waits.push_back(
      {event.step, event.lanes, {event.words, event.words + event.step->site.payload_words()}});
  return true;
}

void finish_early_waits(Cluster& cluster, const Event& event) {
  std::vector<EarlyWait>& waits = cluster.ctas[event.rank].gatherings[event.warp].early_waits;
  if (waits.empty()) return;
  for (EarlyWait& wait : waits) {
    const Lanes lanes = wait.lanes & event.lanes;
    if (lanes != 0)
      dispatch(cluster, {wait.step, event.rank, event.warp, lanes, wait.words.data()});
    wait.lanes &= ~lanes;
  }
  std::erase_if(waits, [](const EarlyWait& wait) { return wait.lanes == 0; });
}

}  // namespace warplens::analysis::race
