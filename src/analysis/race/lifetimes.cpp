// Shared memory exists only while its CTA runs.
#include "analysis/race/rules.h"

namespace warplens::analysis::race {

bool visit(Cluster& cluster, const Event& event, uint32_t rank, const Participant& who,
           Stamp over_at) {
  if (rank >= cluster.ctas.size()) {
    cluster.note_unchecked(event, "addresses a CTA that its cluster lacks");
    return false;
  }
  Cta& owner = cluster.ctas[rank];
  if (rank != event.rank && !cluster.warp_of(event).has_heard_of({owner.started, kAllLanes, 1}))
    cluster.report({.cause = Cause::kBeforeStart, .second = who});
  if (owner.live_warps == 0) {
    cluster.report({.cause = Cause::kAfterExit, .first = owner.last_exit, .second = who});
    return true;
  }
  Visit& latest = owner.visits[{over_at.agent, who.actor.opcode_id}];
  if (latest.over_at.time == over_at.time) over_at.lanes |= latest.over_at.lanes;
  latest = {who, over_at};
  return true;
}

void check_visits_at_exit(Cluster& cluster, uint32_t rank) {
  Cta& cta = cluster.ctas[rank];
  for (const auto& [key, visit] : cta.visits) {
    if (cta.exited.knows(kInAnyWay, visit.over_at) || !cta.last_exit) continue;
    const bool is_own = visit.who.actor.rank == rank;
    // cuBLAS exits under its TMA stores.
    const Severity if_own = visit.who.actor.writes ? Severity::kWarning : Severity::kInfo;
    cluster.report({.cause = is_own ? Cause::kInFlightAtExit : Cause::kAfterExit,
                    .severity = is_own ? if_own : Severity::kError,
                    .first = visit.who,
                    .second = *cta.last_exit});
  }
}

}  // namespace warplens::analysis::race
