// The numbered barriers of a CTA. Only arrivals are recorded: a barrier opens in the model when the
// last one is logged, which is before anything that its waiters do next.
//
// Records need not be in the order of arrivals. So who met is known only once a waiter runs on, and
// not at all if another warp has come by then, as in cuBLAS. Such a mixed barrier orders nothing.
#include <utility>

#include "analysis/race/rules.h"

namespace warplens::analysis::race {
namespace {

constexpr uint32_t kBarrierIds = 16;

bool has(uint32_t warps, uint32_t index) { return (warps >> index & 1) != 0; }

void deliver(Cta& cta, NamedBarrier& barrier) {
  for_each_lane(std::exchange(barrier.leaving, 0), [&](uint32_t index) {
    Warp& warp = cta.warps[index];
    warp.acquire(warp.live(), barrier.opened);
  });
}

void open(Cta& cta, NamedBarrier& barrier) {
  if (barrier.expected_warps == 0) barrier.gathered.join(cta.exited);
  std::swap(barrier.opened, barrier.gathered);
  barrier.gathered.clear();
  const bool has_everyone = std::popcount(barrier.arrivals) >= static_cast<int>(cta.live_warps);
  barrier.leaving = barrier.is_mixed && !has_everyone ? 0 : barrier.waiting;
  barrier.met = barrier.arrivals;
  barrier.waiting = barrier.arrivals = barrier.arrived_warps = 0;
  ++barrier.round;
}

void open_if_full(Cta& cta, NamedBarrier& barrier) {
  const uint32_t expected = barrier.expected_warps != 0 ? barrier.expected_warps : cta.live_warps;
  if (barrier.arrived_warps != 0 && barrier.arrived_warps >= expected) open(cta, barrier);
}

/// A barrier counts warps, and a warp arrives with the last of its lanes.
void arrive_as_warp(Cluster& cluster, Cta& cta, uint32_t index) {
  Gathering& gathering = cta.gatherings[index];
  Warp& warp = cta.warps[index];
  NamedBarrier& barrier = cta.barriers[gathering.barrier];
  if (barrier.leaving != 0 && !has(barrier.met, index)) {
    barrier.is_mixed = true;
    barrier.leaving = 0;
  }
  deliver(cta, barrier);

  const Lanes lanes = std::exchange(gathering.at_barrier, 0);
  if (warp.groups().size() > 1 || !gathering.blocks) warp.synchronize(lanes);
  cluster.history(warp.agent()).add(warp.now(), gathering.barrier_opcode_id);
  cluster.mark(warp, gathering.barrier_opcode_id, lanes,
               {.kind = gathering.blocks ? Mark::Kind::kBarrier : Mark::Kind::kBarrierArrive,
                .object = gathering.barrier,
                .round = {cta.started, kAllLanes, barrier.round}});
  warp.release(lanes, barrier.gathered);
  warp.just_fenced = 0;
  barrier.expected_warps = (gathering.barrier_threads + trace::kLanes - 1) / trace::kLanes;
  ++barrier.arrived_warps;
  barrier.arrivals |= 1U << index;
  if (gathering.blocks) {
    barrier.waiting |= 1U << index;
    barrier.silent |= 1U << index;
  }
  open_if_full(cta, barrier);
}

/// At a mixed barrier, a warp that runs early has had the place of one that is still silent.
void trade_places(NamedBarrier& barrier, uint32_t early) {
  const uint32_t let_go = barrier.silent & ~barrier.waiting;
  if (let_go == 0) return;
  const uint32_t both = 1U << early | 1U << std::countr_zero(let_go);
  barrier.waiting ^= both;
  barrier.arrivals ^= both;
}

}  // namespace

void on_barrier(Cluster& cluster, const Event& event) {
  const sass::Ordering& ordering = event.ordering();
  Cta& cta = cluster.ctas[event.rank];
  Gathering& gathering = cta.gatherings[event.warp];
  const uint32_t threads = event.input(ordering.second, event.first_lane());
  // One register that is named twice holds the count above the id.
  const bool is_packed =
      ordering.first == ordering.second && !std::holds_alternative<sass::Immediate>(ordering.first);
  gathering.barrier = event.input(ordering.first, event.first_lane()) % kBarrierIds;
  gathering.barrier_threads = (is_packed ? threads >> 16 : threads) & 0xfff;
  gathering.blocks = ordering.role == sass::Role::kBarrier;
  gathering.barrier_opcode_id = event.opcode_id();
  gathering.at_barrier |= event.lanes;
  if ((cluster.warp_of(event).live() & ~gathering.at_barrier) == 0)
    arrive_as_warp(cluster, cta, event.warp);
}

void catch_up_with_barriers(Cluster& cluster, const Event& event) {
  Cta& cta = cluster.ctas[event.rank];
  Gathering& gathering = cta.gatherings[event.warp];
  if ((gathering.at_barrier & event.lanes) != 0) arrive_as_warp(cluster, cta, event.warp);
  if (!gathering.blocks) return;
  NamedBarrier& barrier = cta.barriers[gathering.barrier];
  const auto is_held = [&] { return has(barrier.waiting, event.warp); };
  // The hardware can count a warp of which only some lanes came.
  for (uint32_t other = 0; is_held() && other < cta.warps.size(); ++other) {
    const Gathering& theirs = cta.gatherings[other];
    if (theirs.at_barrier != 0 && theirs.barrier == gathering.barrier)
      arrive_as_warp(cluster, cta, other);
  }
  if (is_held() && barrier.is_mixed) trade_places(barrier, event.warp);
  if (is_held()) {
    if (barrier.arrived_warps < cta.live_warps) lose_track_of_barrier(cluster, event);
    barrier.gathered.join(cta.exited);
    open(cta, barrier);
  }
  if (gathering.at_barrier != 0) return;
  gathering.blocks = false;
  if (has(barrier.leaving, event.warp)) deliver(cta, barrier);
  if (barrier.is_mixed) cta.warps[event.warp].synchronize(cta.warps[event.warp].live());
  barrier.silent &= ~(1U << event.warp);
  if (barrier.silent == 0 && barrier.arrived_warps == 0) barrier.is_mixed = false;
}

void leave_named_barriers(Cluster& cluster, const Event& event) {
  Cta& cta = cluster.ctas[event.rank];
  const Lanes live = cluster.warp_of(event).live();
  const Lanes arrived = cta.gatherings[event.warp].at_barrier;
  if (arrived != 0 && (live & ~arrived) == 0) arrive_as_warp(cluster, cta, event.warp);
  if (live != 0) return;
  --cta.live_warps;
  for (auto& [id, barrier] : cta.barriers) open_if_full(cta, barrier);
}

void lose_track_of_barrier(Cluster& cluster, const Event& event) {
  cluster.grid.ledger.doubt();
  cluster.note_unchecked(event, "ran although the model's count had not opened its barrier");
}

}  // namespace warplens::analysis::race
