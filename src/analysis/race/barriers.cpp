// Barriers of a warp, a warpgroup and a cluster. Only arrivals are recorded: a barrier opens in the
// model when the last one is logged, which is before anything that its waiters do next.
#include <algorithm>
#include <utility>

#include "analysis/race/rules.h"

namespace warplens::analysis::race {
namespace {

void count_in_cluster(Cluster& cluster, Gathering& gathering, const Warp& warp) {
  if (gathering.is_counted_in_cluster || (warp.live() & ~gathering.at_cluster_barrier) != 0) return;
  gathering.is_counted_in_cluster = true;
  if (--cluster.cluster_barrier_missing > 0) return;

  for (Cta& cta : cluster.ctas) {
    std::swap(cta.past_cluster_barrier, cta.at_cluster_barrier);
    cta.at_cluster_barrier.clear();
    cta.past_cluster_barrier.join(cluster.at_cluster_barrier);
    for (size_t i = 0; i < cta.warps.size(); ++i) {
      cta.gatherings[i].at_cluster_barrier = 0;
      cta.gatherings[i].is_counted_in_cluster = cta.warps[i].live() == 0;
    }
    cluster.cluster_barrier_missing += cta.live_warps;
  }
  cluster.at_cluster_barrier.clear();
  ++cluster.cluster_barrier_round;
}

void release_to_cluster(Cluster& cluster, const Event& event) {
  cluster.release_across_ctas(event, event.lanes, cluster.at_cluster_barrier);
  cluster.ctas[event.rank].at_cluster_barrier.join(cluster.scratch);
}

void end_full_meetings(Cluster& cluster, const Event& event) {
  const Lanes live = cluster.warp_of(event).live();
  std::erase_if(cluster.ctas[event.rank].gatherings[event.warp].meetings, [&](const auto& meeting) {
    const auto [named, present] = meeting;
    if ((named & live & ~present) != 0) return false;
    on_warp_sync(cluster, event, present & live);
    return true;
  });
}

}  // namespace

void on_warp_sync(Cluster& cluster, const Event& event, Lanes lanes) {
  Warp& warp = cluster.warp_of(event);
  cluster.history(warp.agent()).add_warp_sync(warp.now(), event.opcode_id());
  cluster.mark(warp, event.opcode_id(), lanes, {Mark::Kind::kWarpSync});
  warp.synchronize(lanes);
}

void on_warp_meeting(Cluster& cluster, const Event& event) {
  auto& meetings = cluster.ctas[event.rank].gatherings[event.warp].meetings;
  cluster.ctas[event.rank].gatherings[event.warp].meeting_opcode_id = event.opcode_id();
  const sass::Input& names = event.ordering().first;
  const uint32_t* by_lane =
      event.row(std::holds_alternative<sass::Reg>(names) ? std::get<sass::Reg>(names) : sass::kRZ);
  const Lanes by_all = std::holds_alternative<sass::Reg>(names) ? 0 : event.input(names, 0);
  for (auto& [named, present] : meetings) present &= ~event.lanes;
  std::erase_if(meetings, [](const auto& meeting) { return meeting.second == 0; });
  for_each_lane(event.lanes, [&](uint32_t lane) {
    const Lanes named = by_all | by_lane[lane];
    auto meeting = std::ranges::find(meetings, named, &std::pair<Lanes, Lanes>::first);
    if (meeting == meetings.end()) meeting = meetings.insert(meeting, {named, 0});
    meeting->second |= 1U << lane;
  });
  end_full_meetings(cluster, event);
}

void on_shuffle(Cluster& cluster, const Event& event) {
  cluster.warp_of(event).prepare(event.lanes, {}, {View::kExecuted});
}

void on_warpgroup_barrier(Cluster& cluster, const Event& event) {
  Warp& warp = cluster.warp_of(event);
  auto& arrivals = cluster.ctas[event.rank].warpgroups[event.warp / Warpgroup::kWarps].at_arrival;
  arrivals.resize(Warpgroup::kRemembered);
  if (event.ordering().role == sass::Role::kWarpgroupArrive) {
    cluster.release(event, event.lanes, arrivals[++warp.warpgroup_arrivals % arrivals.size()]);
  } else {
    warp.acquire(event.lanes, arrivals[warp.warpgroup_arrivals % arrivals.size()]);
  }
}

void on_cluster_arrive(Cluster& cluster, const Event& event) {
  Gathering& gathering = cluster.ctas[event.rank].gatherings[event.warp];
  release_to_cluster(cluster, event);
  cluster.mark(event, {.kind = Mark::Kind::kClusterArrive,
                       .round = {.time = cluster.cluster_barrier_round}});
  cluster.warp_of(event).just_fenced = 0;
  gathering.at_cluster_barrier |= event.lanes;
  count_in_cluster(cluster, gathering, cluster.warp_of(event));
}

void on_cluster_wait(Cluster& cluster, const Event& event) {
  Cta& cta = cluster.ctas[event.rank];
  Warp& warp = cluster.warp_of(event);
  if ((cta.gatherings[event.warp].at_cluster_barrier & event.lanes) != 0) {
    lose_track_of_barrier(cluster, event);
    warp.acquire(event.lanes, cluster.at_cluster_barrier);
    warp.acquire(event.lanes, cta.at_cluster_barrier);
  }
  warp.synchronize(event.lanes);
  warp.acquire(event.lanes, cta.past_cluster_barrier);
  cluster.mark(event, {.kind = Mark::Kind::kClusterWait,
                       .round = {.time = cluster.cluster_barrier_round - 1}});
}

/// Barriers stop counting a lane that exits, so the exit stands in for its arrivals.
void on_exit(Cluster& cluster, const Event& event) {
  Cta& cta = cluster.ctas[event.rank];
  Gathering& gathering = cta.gatherings[event.warp];
  Warp& warp = cluster.warp_of(event);
  cta.last_exit = {cluster.actor_of(event), event.lanes};
  if (cluster.grid.program.has_cluster_barrier) release_to_cluster(cluster, event);
  cluster.release(event, event.lanes, cta.exited);
  warp.exit(event.lanes);

  if (!gathering.meetings.empty()) end_full_meetings(cluster, event);
  leave_named_barriers(cluster, event);
  if (cluster.grid.program.has_cluster_barrier) count_in_cluster(cluster, gathering, warp);
  if (warp.live() != 0 || cta.live_warps > 0) return;
  check_visits_at_exit(cluster, event.rank);
  --cluster.live_ctas;
}

}  // namespace warplens::analysis::race
