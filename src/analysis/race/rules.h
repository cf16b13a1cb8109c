// What each kind of event does to its cluster.
#pragma once

#include "analysis/race/cluster.h"

namespace warplens::analysis::race {

/// The only entry; the rest is what it dispatches to.
void apply(Cluster& cluster, const Event& event);
void dispatch(Cluster& cluster, const Event& event);

// accesses.cpp
void on_access(Cluster& cluster, const Event& event);
/// Checks each lane's bytes at its place.
void access_places(Cluster& cluster, const Event& event, const Actor& actor, Lanes lanes,
                   const Places& places);
/// The same at the event's first address.
void access_operand(Cluster& cluster, const Event& event, const Actor& actor, Lanes lanes);
/// Checks Cluster::footprint.
void access_footprint(Cluster& cluster, const Event& event, const Actor& actor, Memory memory,
                      uint32_t rank);

// async.cpp
void on_copy(Cluster& cluster, const Event& event);
void on_async_store(Cluster& cluster, const Event& event);
void on_bulk_copy(Cluster& cluster, const Event& event);
void on_commit(Cluster& cluster, const Event& event);
void wait_for_groups(Cluster& cluster, const Event& event, uint32_t pending);
void on_warpgroup_mma(Cluster& cluster, const Event& event);
void on_wait_mma(Cluster& cluster, const Event& event);

// activity.cpp
/// Tells progress from one more try of a wait.
void note_activity(Cluster& cluster, const Event& event);
/// Adds the cluster's live CTAs to `look`. With `is_behind`, it has events that have not run.
void look_at(const Cluster& cluster, uint64_t now_ns, uint64_t patience_ns, bool is_behind,
             Checker::Look& look);

// barriers.cpp
void on_warp_sync(Cluster& cluster, const Event& event, Lanes lanes);
void on_warp_meeting(Cluster& cluster, const Event& event);
void on_shuffle(Cluster& cluster, const Event& event);
void on_warpgroup_barrier(Cluster& cluster, const Event& event);
void on_cluster_arrive(Cluster& cluster, const Event& event);
void on_cluster_wait(Cluster& cluster, const Event& event);
void on_exit(Cluster& cluster, const Event& event);

// early_waits.cpp
/// Returns whether the event is a wait that takes effect at its lanes' next record.
bool put_off_early_wait(Cluster& cluster, const Event& event);
void finish_early_waits(Cluster& cluster, const Event& event);

// fences.cpp
void on_fence(Cluster& cluster, const Event& event);
void on_acquire(Cluster& cluster, const Event& event, sass::Scope scope);
void on_proxy_fence(Cluster& cluster, const Event& event);
void write_signals(Cluster& cluster, const Event& event);
void read_signals(Cluster& cluster, const Event& event, const Places& places);

// grid_barrier.cpp
void on_grid_arrive(Cluster& cluster, const Event& event);
void on_grid_wait(Cluster& cluster, const Event& event);

// lifetimes.cpp
/// An access to the shared memory of the CTA `rank`, which lasts until `over_at`. Returns whether
/// there is such a CTA.
bool visit(Cluster& cluster, const Event& event, uint32_t rank, const Participant& who,
           Stamp over_at);
void check_visits_at_exit(Cluster& cluster, uint32_t rank);

// mbarriers.cpp
void on_mbarrier_init(Cluster& cluster, const Event& event);
void on_mbarrier_invalidate(Cluster& cluster, const Event& event);
void on_mbarrier_arrive(Cluster& cluster, const Event& event);
void on_mbarrier_wait(Cluster& cluster, const Event& event);
/// Null, after a report, if there is none.
Mbarrier* use_mbarrier(Cluster& cluster, const Event& event, const Place& place);
/// An operation that the event started counts these bytes as done.
void complete_bytes(Cluster& cluster, const Event& event, Mbarrier& barrier, uint32_t rank,
                    uint32_t bytes);

// named_barriers.cpp
void on_barrier(Cluster& cluster, const Event& event);
/// The event's lanes are running, so whatever barrier the model holds them at has opened.
void catch_up_with_barriers(Cluster& cluster, const Event& event);
/// After the event's lanes have exited.
void leave_named_barriers(Cluster& cluster, const Event& event);
void lose_track_of_barrier(Cluster& cluster, const Event& event);

// tensor_memory.cpp
void on_tensor_mma(Cluster& cluster, const Event& event);
void on_tensor_access(Cluster& cluster, const Event& event);
void on_tensor_allocate(Cluster& cluster, const Event& event);
void on_tensor_free(Cluster& cluster, const Event& event);

// whole_accesses.cpp
/// Returns false if the access must be checked line by line, as it must without a pattern.
bool access_whole(Cluster& cluster, const Event& event, const Actor& actor, uint32_t rank,
                  const Pattern* pattern);
void spill_whole_accesses(Cluster& cluster, uint32_t rank);

}  // namespace warplens::analysis::race
