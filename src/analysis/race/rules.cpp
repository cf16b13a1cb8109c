#include "analysis/race/rules.h"

namespace warplens::analysis::race {
namespace {

using sass::Role;

bool only_accesses(Role role) {
  return role == Role::kLoad || role == Role::kStore || role == Role::kCopy ||
         role == Role::kTensorLoad || role == Role::kTensorStore;
}

void skip_incomplete(Cluster& cluster, const Event& event) {
  cluster.note_unchecked(event, "lacks registers in this trace");
  const sass::Ordering& ordering = event.ordering();
  const bool is_product = ordering.role == Role::kWarpgroupMma || ordering.role == Role::kTensorMma;
  if (ordering.may_signal || (!only_accesses(ordering.role) && !is_product))
    cluster.grid.ledger.doubt();
}

}  // namespace

void apply(Cluster& cluster, const Event& event) {
  if ((event.lanes & ~cluster.warp_of(event).live()) != 0)
    return cluster.note_unchecked(event, "has records of lanes that had exited");
  finish_early_waits(cluster, event);
  catch_up_with_barriers(cluster, event);
  note_activity(cluster, event);
  if (event.step->is_retry) return;
  if (event.ordering().drains_groups) wait_for_groups(cluster, event, 0);
  if (!event.step->is_complete) return skip_incomplete(cluster, event);
  // Without the value that was read, the flag or lock that it may be orders nothing.
  if (event.step->site.mode != trace::Mode::kRace && event.ordering().reads_signal())
    cluster.grid.ledger.doubt();
  if (!put_off_early_wait(cluster, event)) dispatch(cluster, event);
}

void dispatch(Cluster& cluster, const Event& event) {
  switch (event.ordering().role) {
    case Role::kNone:
    case Role::kReconverge:
    case Role::kStart: return;
    case Role::kUnknown:
      cluster.grid.ledger.doubt();
      return cluster.note_unchecked(event, "has a form that the race model does not know");

    case Role::kLoad:
    case Role::kStore:
    case Role::kAtomic: return on_access(cluster, event);
    case Role::kCopy: return on_copy(cluster, event);
    case Role::kAsyncStore: return on_async_store(cluster, event);
    case Role::kBulkCopy: return on_bulk_copy(cluster, event);
    case Role::kWarpgroupMma: return on_warpgroup_mma(cluster, event);

    case Role::kCommitCopies:
    case Role::kCommitBulk: return on_commit(cluster, event);
    case Role::kWaitGroups:
      return wait_for_groups(cluster, event, event.input(event.ordering().first, 0));
    case Role::kWaitMma: return on_wait_mma(cluster, event);

    case Role::kWarpSync:
      // An acquire at the CTA's scope is a NOP too.
      on_acquire(cluster, event, sass::Scope::kCta);
      return on_warp_sync(cluster, event, event.lanes);
    case Role::kWarpMeeting: return on_warp_meeting(cluster, event);
    case Role::kShuffle: return on_shuffle(cluster, event);
    case Role::kBarrier:
    case Role::kBarrierArrive: return on_barrier(cluster, event);
    case Role::kWarpgroupArrive:
    case Role::kWarpgroupWait: return on_warpgroup_barrier(cluster, event);
    case Role::kClusterArrive: return on_cluster_arrive(cluster, event);
    case Role::kClusterWait: return on_cluster_wait(cluster, event);
    case Role::kGridArrive: return on_grid_arrive(cluster, event);
    case Role::kGridWait: return on_grid_wait(cluster, event);
    case Role::kExit: return on_exit(cluster, event);

    case Role::kMbarrierInit: return on_mbarrier_init(cluster, event);
    case Role::kMbarrierInvalidate: return on_mbarrier_invalidate(cluster, event);
    case Role::kMbarrierArrive:
    case Role::kMbarrierAfterCopies:
    case Role::kTensorCommit: return on_mbarrier_arrive(cluster, event);
    case Role::kMbarrierWait: return on_mbarrier_wait(cluster, event);

    case Role::kFence: return on_fence(cluster, event);
    case Role::kAcquire: return on_acquire(cluster, event, sass::Scope::kGpu);
    case Role::kProxyFence: return on_proxy_fence(cluster, event);

    case Role::kTensorMma: return on_tensor_mma(cluster, event);
    case Role::kTensorLoad:
    case Role::kTensorStore: return on_tensor_access(cluster, event);
    case Role::kTensorAllocate: return on_tensor_allocate(cluster, event);
    case Role::kTensorFree: return on_tensor_free(cluster, event);
  }
}

}  // namespace warplens::analysis::race
