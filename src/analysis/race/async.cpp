// Operations that go on after their instruction. Each is checked as it is issued, and belongs to an
// agent whose time others learn only from the matching wait.
#include <algorithm>
#include <utility>

#include "analysis/race/footprint.h"
#include "analysis/race/lane_groups.h"
#include "analysis/race/lane_values.h"
#include "analysis/race/rules.h"

namespace warplens::analysis::race {
namespace {

Actor started_by(Cluster& cluster, const Event& event, Via via, Agent agent, Time time,
                 bool writes) {
  Actor actor = cluster.actor_of(event);
  actor.via = via;
  actor.agent = agent;
  actor.time = time;
  actor.writes = writes;
  return actor;
}

Stamp end_of(const Actor& actor) { return {actor.agent, kAllLanes, actor.time}; }

void read_sources(Cluster& cluster, const Event& event, const Actor& actor) {
  const sass::MemoryAccess& access = event.ordering().access;
  Places sources;
  const Lanes reading = find_sources(event, cluster.grid.program.arch, sources);
  Lanes cut_short = 0;
  // A source that is cut short is aligned, and counts the bytes left out in its low bits.
  const auto left_out = [&](uint32_t lane) {
    return sources[lane].address & access.operands[1].fill_mask;
  };
  for_each_lane(reading, [&](uint32_t lane) { cut_short |= left_out(lane) != 0 ? 1U << lane : 0; });
  access_places(cluster, event, actor, reading & ~cut_short, sources);
  for_each_lane(cut_short, [&](uint32_t lane) {
    Event alone = event;
    alone.lanes = 1U << lane;
    cluster.footprint.clear();
    add_range(sources[lane].address - left_out(lane), access.bytes - left_out(lane),
              cluster.footprint);
    access_footprint(cluster, alone, actor, Memory::kGlobal, 0);
  });
}

/// Returns false if their layout is not known.
bool read_operands(Cluster& cluster, const Event& event, const Actor& actor) {
  const uint32_t place = event.warp % Warpgroup::kWarps;
  const auto find_footprint = [&] {
    const auto& mma = cluster.grid.program.mmas[event.opcode_id()];
    cluster.footprint.clear();
    return mma && add_operands(mma->decode(event.uniforms()), place, cluster.footprint);
  };
  const UniformValues uniforms = event.uniforms();
  PatternKey key{.words = {event.opcode_id(), place}, .kind = PatternKey::Kind::kOperands};
  if (!cluster.ctas[event.rank].whole_accesses.has_spilled &&
      uniforms.numbers.size() <= key.words.size() - 2) {
    std::copy_n(uniforms.values, uniforms.numbers.size(), key.words.begin() + 2);
    const Pattern* pattern = cluster.grid.patterns->find(key);
    if (pattern == nullptr && find_footprint())
      pattern = cluster.grid.patterns->add(key, cluster.footprint);
    if (access_whole(cluster, event, actor, event.rank, pattern)) return true;
    spill_whole_accesses(cluster, event.rank);
  }
  if (!find_footprint()) return false;
  access_footprint(cluster, event, actor, Memory::kShared, event.rank);
  return true;
}

/// A warp can leave its wait while another of its group has yet to issue the product. Whether it
/// did in this run must not decide the verdict.
void assume_late_commits(Cluster& cluster, const Event& event, Time completed) {
  std::vector<Warp>& warps = cluster.ctas[event.rank].warps;
  const size_t first = event.warp - event.warp % Warpgroup::kWarps;
  for (size_t i = first; i < std::min(first + Warpgroup::kWarps, warps.size()); ++i) {
    Warp& other = warps[i];
    if (other.mma_commits >= completed || !other.mma_agent) continue;
    if (other.mma_commits + 1 < completed) {
      cluster.note_unchecked(event, "ended two commits ahead of another warp of its group");
      continue;
    }
    cluster.scratch.clear();
    other.release(other.live(), cluster.scratch);
    cluster.scratch.raise(View::kExecuted, {*other.mma_agent, kAllLanes, completed});
    warps[event.warp].update(event.lanes, [&](Knowledge& knows) {
      knows.absorb(View::kExecuted, cluster.scratch, kInAnyWay);
    });
  }
}

class BulkCopy {
 public:
  BulkCopy(Cluster& cluster, const Event& event)
      : cluster_(cluster), event_(event), transfer_(event.transfer()) {}

  void run() { transfer_.destination.has_mbarrier != 0 ? run_load() : run_store(); }

 private:
  void run_store() {
    Warp& warp = cluster_.warp_of(event_);
    const auto issue = [&](GroupQueue& queue, bool writes) {
      return started_by(cluster_, event_, Via::kBulk, cluster_.agent_of(queue.agent), queue.issue(),
                        writes);
    };
    access_shared(issue(warp.bulk_reads, false), event_.rank, transfer_.source.data_address);
    access_global(issue(warp.bulk_writes, true));
  }

  void run_load() {
    const Place barrier = Place::in_cluster(transfer_.destination.mbarrier_address);
    if (barrier.rank >= Geometry::kMostRanks) return;
    const uint32_t ranks =
        transfer_.is_multicast != 0 ? transfer_.multicast_cta_mask : 1U << barrier.rank;
    // Any destination's phase ends the read; the issuer is the likeliest to wait for its own.
    const uint32_t reader = (ranks >> event_.rank & 1) != 0 ? event_.rank : std::countr_zero(ranks);
    for_each_lane(ranks, [&](uint32_t rank) {
      Mbarrier* found = use_mbarrier(cluster_, event_, {Memory::kShared, rank, barrier.address});
      if (found == nullptr) return;
      Actor actor = started_by(cluster_, event_, Via::kBulk, found->agent, found->phase, false);
      if (rank == reader) read_source(actor);
      actor.writes = true;
      access_shared(actor, rank, transfer_.destination.data_address);
      complete_bytes(cluster_, event_, *found, rank, transfer_.byte_count);
    });
  }

  void read_source(const Actor& actor) {
    if (transfer_.source.space == static_cast<uint32_t>(trace::MemorySpace::kGlobal))
      return access_global(actor);
    access_shared(actor, event_.rank, transfer_.source.data_address);
  }

  void access_shared(const Actor& actor, uint32_t rank, uint32_t address) {
    if (!visit(cluster_, event_, rank, {actor, event_.lanes}, end_of(actor))) return;
    cluster_.footprint.clear();
    const auto offset = static_cast<uint32_t>(Place::in_cluster(address).address);
    if (!add_shared_side(transfer_, offset, cluster_.footprint)) {
      cluster_.grid.ledger.doubt();
      return cluster_.note_unchecked(event_, "has a tensor map whose size is not known");
    }
    access_footprint(cluster_, event_, actor, Memory::kShared, rank);
  }

  void access_global(const Actor& actor) {
    if (!cluster_.grid.checks_global) return;
    cluster_.footprint.clear();
    if (add_global_side(transfer_, cluster_.footprint)) {
      access_footprint(cluster_, event_, actor, Memory::kGlobal, 0);
    } else if (actor.writes || transfer_.map.rank == 0) {
      cluster_.note_unchecked(event_, "has a tensor map whose global addresses are not known");
    } else {
      cluster_.grid.shadow.read_somewhere_in(transfer_.map, transfer_.element_bytes);
    }
  }

  Cluster& cluster_;
  const Event& event_;
  const trace::TmaTransfer transfer_;
};

}  // namespace

void on_copy(Cluster& cluster, const Event& event) {
  GroupQueue& copies = cluster.warp_of(event).copies;
  Actor actor =
      started_by(cluster, event, Via::kCopy, cluster.agent_of(copies.agent), copies.issue(), false);
  if (cluster.grid.checks_global) read_sources(cluster, event, actor);
  actor.writes = true;
  access_operand(cluster, event, actor, event.lanes);
}

void on_async_store(Cluster& cluster, const Event& event) {
  const sass::MemoryAccess& access = event.ordering().access;
  const uint32_t* barriers = event.row(access.operands[0].address.base.value_or(sass::kRZ) + 1);
  Places places;
  event.find_places(0, cluster.grid.program.arch, places);
  for_each_group(event, barriers, [&](const Event& part, uint32_t address) {
    const Place place = Place::in_cluster(address);
    Mbarrier* barrier = use_mbarrier(cluster, part, place);
    if (barrier == nullptr) return;
    const Actor actor =
        started_by(cluster, part, Via::kAsyncStore, barrier->agent, barrier->phase, true);
    access_places(cluster, part, actor, part.lanes, places);
    complete_bytes(cluster, part, *barrier, place.rank, access.bytes * std::popcount(part.lanes));
  });
}

void on_bulk_copy(Cluster& cluster, const Event& event) { BulkCopy(cluster, event).run(); }

void on_commit(Cluster& cluster, const Event& event) {
  Warp& warp = cluster.warp_of(event);
  cluster.mark(event, {Mark::Kind::kCommit});
  if (event.ordering().role == sass::Role::kCommitCopies) return warp.copies.commit();
  warp.bulk_reads.commit();
  warp.bulk_writes.commit();
}

/// With `.read` or without, a bulk wait is the same instruction. Only the acquire after it differs.
void wait_for_groups(Cluster& cluster, const Event& event, uint32_t pending) {
  Warp& warp = cluster.warp_of(event);
  for (GroupQueue* queue : {&warp.copies, &warp.bulk_reads, &warp.bulk_writes}) {
    if (queue->wait_until(pending) && queue->agent)
      cluster.history(*queue->agent).add(queue->completed(), event.opcode_id());
  }
  for (const GroupQueue* queue : {&warp.copies, &warp.bulk_reads}) {
    if (!queue->agent) continue;
    cluster.mark(event, {.kind = Mark::Kind::kGroupWait,
                         .object = pending,
                         .covers = {*queue->agent, event.lanes, queue->completed()}});
  }
  if (!warp.bulk_reads.agent) return;
  warp.update(event.lanes, [&](Knowledge& knows) {
    knows.raise(View::kVisible, {*warp.bulk_reads.agent, kAllLanes, warp.bulk_reads.completed()});
    knows.raise(View::kDelivered,
                {*warp.bulk_writes.agent, kAllLanes, warp.bulk_writes.completed()});
  });
}

void on_warpgroup_mma(Cluster& cluster, const Event& event) {
  on_warp_sync(cluster, event, event.lanes);
  Warp& warp = cluster.warp_of(event);
  Warpgroup& group = cluster.ctas[event.rank].warpgroups[event.warp / Warpgroup::kWarps];
  const Agent agent = cluster.agent_of(warp.mma_agent);
  if (!event.ordering().descriptors.empty() &&
      !read_operands(cluster, event,
                     started_by(cluster, event, Via::kMma, agent, warp.mma_commits + 1, false))) {
    cluster.note_unchecked(event, "has operands whose layout is not known");
  }
  if (!event.ordering().commits) return;
  cluster.mark(event, {Mark::Kind::kCommit});
  group.at_commit.resize(Warpgroup::kRemembered);
  cluster.scratch.clear();
  warp.release(event.lanes, cluster.scratch);
  cluster.scratch.raise(View::kExecuted, {agent, kAllLanes, warp.mma_commits + 1});
  group.at_commit[++warp.mma_commits % Warpgroup::kRemembered].absorb(View::kExecuted,
                                                                      cluster.scratch, kInAnyWay);
}

/// cuBLAS and CUTLASS take one warp's wait for the whole group's. The manual promises only its own.
void on_wait_mma(Cluster& cluster, const Event& event) {
  Warp& warp = cluster.warp_of(event);
  const Warpgroup& group = cluster.ctas[event.rank].warpgroups[event.warp / Warpgroup::kWarps];
  const uint32_t pending = event.input(event.ordering().first, 0);
  if (!warp.mma_agent) return;
  const Time completed = warp.mma_commits - std::min(warp.mma_commits, pending);
  cluster.mark(event, {.kind = Mark::Kind::kGroupWait,
                       .object = pending,
                       .covers = {*warp.mma_agent, kAllLanes, completed}});
  if (completed == 0) return;
  cluster.history(*warp.mma_agent).add(completed, event.opcode_id());
  warp.update(event.lanes, [&](Knowledge& knows) {
    knows.join(group.at_commit[completed % Warpgroup::kRemembered]);
    knows.raise(View::kVisible, {*warp.mma_agent, kAllLanes, completed});
  });
  assume_late_commits(cluster, event, completed);
}

}  // namespace warplens::analysis::race
