// The barrier of a whole grid that the driver runs out of sight, as for Numba. All that is recorded
// is that lanes go in, and that they come out.
#include "analysis/race/rules.h"

namespace warplens::analysis::race {
namespace {

/// Without sequence numbers, a cluster can only follow its own part.
GridBarrier& barrier_of(Cluster& cluster, const Event& event) {
  if (event.step->has_sequence) return cluster.grid.barrier;
  if (cluster.grid.checks_global) cluster.grid.ledger.doubt();
  return cluster.grid_barrier;
}

}  // namespace

void on_grid_arrive(Cluster& cluster, const Event& event) {
  GridBarrier& barrier = barrier_of(cluster, event);
  cluster.ctas[event.rank].gatherings[event.warp].at_grid_barrier[barrier.parity] |= event.lanes;
  cluster.mark(event, {Mark::Kind::kFence});
  cluster.scratch.clear();
  cluster.release(event, event.lanes, cluster.scratch);
  cluster.scratch.address_from(cluster.id);
  barrier.gathered.join(cluster.scratch);
}

void on_grid_wait(Cluster& cluster, const Event& event) {
  GridBarrier& barrier = barrier_of(cluster, event);
  std::array<Lanes, 2>& inside = cluster.ctas[event.rank].gatherings[event.warp].at_grid_barrier;
  // The first to come out follows all arrivals of its round, and none of the next.
  if ((inside[barrier.parity] & event.lanes) != 0) {
    barrier.opened = barrier.gathered;
    barrier.parity ^= 1;
  }
  const Lanes lanes = inside[barrier.parity ^ 1] & event.lanes;
  inside[barrier.parity ^ 1] &= ~lanes;
  cluster.mark(event, {Mark::Kind::kAcquire});
  cluster.warp_of(event).update(
      lanes, [&](Knowledge& knows) { knows.join_addressed(barrier.opened, cluster.id); });
}

}  // namespace warplens::analysis::race
