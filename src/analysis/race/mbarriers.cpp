// mbarriers, rebuilt from their events. A copy counts its bytes as it is issued, so the model's
// phase completes no later than the real one, and always before a successful wait is logged.
#include <algorithm>
#include <utility>

#include "analysis/race/lane_groups.h"
#include "analysis/race/rules.h"

namespace warplens::analysis::race {
namespace {

using sass::Role;

constexpr uint32_t kCountLimit = 1 << 20;
constexpr uint32_t kMbarrierBytes = 8;
/// Past this many in one phase, only a wait for the phase proves that it is over.
constexpr size_t kMostListedArrivals = 256;

/// Calls visit(part, place) for the lanes that name each mbarrier.
template <typename Visit>
void for_each_mbarrier(Cluster& cluster, const Event& event, Visit visit) {
  Places places;
  event.find_places(0, cluster.grid.program.arch, places);
  for_each_group(event, places.data(), visit);
}

void report(Cluster& cluster, const Event& event, Cause cause, const Place& place,
            std::optional<Participant> first, Severity severity = Severity::kError) {
  cluster.report({.cause = cause,
                  .severity = severity,
                  .first = first,
                  .second = {cluster.actor_of(event), event.lanes},
                  .place = place,
                  .bytes = kMbarrierBytes});
}

template <typename Item>
void add_once(std::vector<Item>& items, Item item) {
  if (std::ranges::find(items, item) == items.end()) items.push_back(item);
}

/// `time` is that of the phase, or zero for none.
Mark mark_of(Mark::Kind kind, const Mbarrier& barrier, Time time) {
  return {.kind = kind,
          .object = barrier.offset,
          .phase = time - std::min(time, barrier.first_phase),
          .round = {barrier.agent, kAllLanes, time}};
}

void advance_if_complete(Mbarrier& barrier) {
  if (barrier.pending > 0 || barrier.bytes != 0) return;
  Knowledge& completed = barrier.completed[barrier.parity()];
  std::swap(completed, barrier.gathered);
  completed.raise(View::kVisible, {barrier.agent, kAllLanes, barrier.phase++});
  barrier.gathered.clear();
  barrier.pending = barrier.expected;
  std::swap(barrier.previous, barrier.arrivals);
  barrier.arrivals.stamps.clear();
  barrier.arrivals.has_copies = false;

  hang::MbarrierState::History& history = barrier.history;
  ++history.phase;
  for (const hang::WarpId warp : history.arrived) add_once(history.arrived_before, warp);
  history.arrived.clear();
  history.passed_last.clear();
  history.bytes_expected = history.bytes_delivered = 0;
}

void release_into(Cluster& cluster, const Event& event, Mbarrier& barrier, uint32_t rank) {
  rank == event.rank ? cluster.release(event, event.lanes, barrier.gathered)
                     : cluster.release_across_ctas(event, event.lanes, barrier.gathered);
}

/// Otherwise another schedule lets it take the place of one of the previous phase's arrivals.
bool follows_previous_phase(const Warp& warp, const Mbarrier& barrier) {
  if (barrier.phase == barrier.first_phase ||
      warp.has_heard_of({barrier.agent, kAllLanes, barrier.phase - 1}))
    return true;
  const Mbarrier::Arrivals& previous = barrier.previous;
  return !previous.has_copies && previous.stamps.size() < kMostListedArrivals &&
         std::ranges::all_of(previous.stamps,
                             [&](Stamp stamp) { return warp.has_heard_of(stamp); });
}

void count_arrivals(Cluster& cluster, const Event& event, Mbarrier& barrier, const Place& place,
                    int64_t count) {
  const Warp& warp = cluster.warp_of(event);
  if (count > barrier.pending) {
    report(cluster, event, Cause::kTooManyArrivals, place, barrier.init);
  } else if (!follows_previous_phase(warp, barrier)) {
    report(cluster, event, Cause::kEarlyArrival, place, barrier.previous.last, Severity::kWarning);
  }
  if (barrier.arrivals.stamps.size() < kMostListedArrivals)
    barrier.arrivals.stamps.push_back({warp.agent(), event.lanes, warp.now()});
  barrier.arrivals.last = {cluster.actor_of(event), event.lanes};
  add_once(barrier.history.arrived, {event.rank, event.warp});
  add_once(barrier.history.arrived_by, event.opcode_id());
  barrier.pending -= std::min(count, barrier.pending);
}

void retire(Cluster& cluster, const Event& event, Mbarrier& barrier, const Place& place) {
  for (const auto& [agent, user] : std::exchange(barrier.users, {})) {
    if (!cluster.warp_of(event).has_heard_of({agent, user.lanes, user.actor.time}))
      report(cluster, event, Cause::kRetiredInUse, place, user);
  }
  barrier.is_valid = false;
}

void arrive(Cluster& cluster, const Event& event, const Place& place) {
  Mbarrier* barrier = use_mbarrier(cluster, event, place);
  if (barrier == nullptr) return;
  const sass::Ordering& ordering = event.ordering();
  Warp& warp = cluster.warp_of(event);
  int64_t count = ordering.role == Role::kTensorCommit ? 1 : 0, bytes = 0;
  for_each_lane(event.lanes, [&](uint32_t lane) {
    count += event.input(ordering.arrival.arrivals, lane) % kCountLimit;
    bytes += event.input(ordering.arrival.bytes, lane) % kCountLimit;
  });
  if (place.rank != event.rank)
    visit(cluster, event, place.rank, {cluster.actor_of(event), event.lanes},
          {warp.agent(), event.lanes, warp.now()});
  if (count > 0) count_arrivals(cluster, event, *barrier, place, count);
  warp.just_fenced &= ~event.lanes;
  if (ordering.arrival.drops) barrier->expected -= count;
  if (bytes > 0 && !ordering.arrival.completes_bytes)
    barrier->history.expected_at = event.opcode_id();
  (ordering.arrival.completes_bytes ? barrier->history.bytes_delivered
                                    : barrier->history.bytes_expected) += bytes;
  barrier->bytes += ordering.arrival.completes_bytes ? -bytes : bytes;

  // Expecting bytes is relaxed.
  const bool releases = count > 0 || ordering.arrival.completes_bytes;
  const bool only_expects = !releases && ordering.role == Role::kMbarrierArrive;
  Mark mark = mark_of(only_expects ? Mark::Kind::kMbarrierExpect : Mark::Kind::kMbarrierArrive,
                      *barrier, barrier->phase);
  if (ordering.role == Role::kMbarrierAfterCopies && warp.copies.agent) {
    mark.covers = {*warp.copies.agent, event.lanes, warp.copies.issued()};
    barrier->gathered.raise(View::kVisible, mark.covers);
  }
  if (ordering.role == Role::kTensorCommit && warp.tensor_mmas.agent) {
    mark.covers = {*warp.tensor_mmas.agent, kAllLanes, warp.tensor_mmas.issued()};
    barrier->gathered.raise(View::kVisible, mark.covers);
  }
  if (!releases) mark.round = {};
  cluster.mark(event, mark);
  if (releases) release_into(cluster, event, *barrier, place.rank);
  advance_if_complete(*barrier);
}

void pass(Cluster& cluster, const Event& event, const Place& place) {
  Mbarrier* barrier = use_mbarrier(cluster, event, place);
  if (barrier == nullptr) return;
  cluster.ctas[event.rank].last_waited_offset[event.warp] = static_cast<uint32_t>(place.address);
  Lanes odd = 0;
  for_each_lane(event.lanes, [&](uint32_t lane) {
    odd |= event.input(event.ordering().first, lane) >> 31 << lane;
  });
  for (const uint32_t parity : {0, 1}) {
    const Lanes lanes = parity == 1 ? odd : event.lanes & ~odd;
    if (lanes == 0) continue;
    const bool is_current = parity == barrier->parity();
    // A reg_trace shows tries, not their results.
    if (is_current && !event.is_after()) continue;
    if (is_current && barrier->pending == 0) {
      report(cluster, event, Cause::kWrongByteCount, place, barrier->arrivals.last);
      barrier->bytes = 0;
      advance_if_complete(*barrier);
    } else if (is_current && barrier->phase == barrier->first_phase) {
      cluster.grid.ledger.doubt();
      cluster.note_unchecked(event, "passed an mbarrier whose phase the model had not completed");
    }
    if (parity != barrier->parity())
      add_once(barrier->history.passed_last, {event.rank, event.warp});
    cluster.warp_of(event).acquire(lanes, barrier->completed[parity]);
    const Time seen = barrier->completed[parity].time_known(barrier->agent, kAllLanes);
    History& history = cluster.history(barrier->agent);
    if (!history.find(seen)) history.add(seen, event.opcode_id());
    Mark mark =
        mark_of(Mark::Kind::kMbarrierWait, *barrier, seen >= barrier->first_phase ? seen : 0);
    mark.covers = mark.round;
    cluster.mark(cluster.warp_of(event), event.opcode_id(), lanes, mark);
  }
}

}  // namespace

Mbarrier* use_mbarrier(Cluster& cluster, const Event& event, const Place& place) {
  if (place.rank >= cluster.ctas.size()) {
    cluster.grid.ledger.doubt();
    cluster.note_unchecked(event, "addresses a CTA that its cluster lacks");
    return nullptr;
  }
  auto& mbarriers = cluster.ctas[place.rank].mbarriers;
  const auto found = mbarriers.find(static_cast<uint32_t>(place.address));
  if (found == mbarriers.end() || !found->second.is_valid) {
    report(cluster, event, Cause::kUninitialised, place, std::nullopt);
    return nullptr;
  }
  Mbarrier& barrier = found->second;
  const Actor& init = barrier.init.actor;
  if (!cluster.warp_of(event).has_heard_of({init.agent, barrier.init.lanes, init.time}))
    report(cluster, event, Cause::kUnorderedInit, place, barrier.init);
  barrier.users[cluster.warp_of(event).agent()] = {cluster.actor_of(event), event.lanes};
  return &barrier;
}

void complete_bytes(Cluster& cluster, const Event& event, Mbarrier& barrier, uint32_t rank,
                    uint32_t bytes) {
  cluster.mark(event, mark_of(Mark::Kind::kMbarrierCopy, barrier, barrier.phase));
  release_into(cluster, event, barrier, rank);
  barrier.arrivals.has_copies = true;
  barrier.bytes -= bytes;
  barrier.history.bytes_delivered += bytes;
  advance_if_complete(barrier);
}

void on_mbarrier_init(Cluster& cluster, const Event& event) {
  for_each_mbarrier(cluster, event, [&](const Event& part, const Place& place) {
    const auto [at, is_new] =
        cluster.ctas[event.rank].mbarriers.try_emplace(static_cast<uint32_t>(place.address));
    Mbarrier& barrier = at->second;
    retire(cluster, part, barrier, place);
    // The first word holds the count negated, from bit 1; the second ends with the parity.
    const int64_t count =
        (0 - (part.input(part.ordering().first, part.first_lane()) >> 1)) % kCountLimit;
    const Time time = barrier.phase + 1;
    barrier = {.agent = is_new ? cluster.add_agent() : barrier.agent,
               .offset = at->first,
               .is_valid = true,
               .init = {cluster.actor_of(part), part.lanes},
               .expected = count,
               .pending = count,
               .first_phase = time,
               .first_parity = part.input(part.ordering().second, 0) >> 31,
               .phase = time};
    barrier.history.init = event.opcode_id();
    cluster.mark(part, mark_of(Mark::Kind::kMbarrierInit, barrier, 0));
  });
}

void on_mbarrier_invalidate(Cluster& cluster, const Event& event) {
  auto& mbarriers = cluster.ctas[event.rank].mbarriers;
  for_each_mbarrier(cluster, event, [&](const Event& part, const Place& place) {
    const auto found = mbarriers.find(static_cast<uint32_t>(place.address));
    if (found != mbarriers.end()) retire(cluster, part, found->second, place);
  });
}

void on_mbarrier_arrive(Cluster& cluster, const Event& event) {
  for_each_mbarrier(cluster, event,
                    [&](const Event& part, const Place& place) { arrive(cluster, part, place); });
}

void on_mbarrier_wait(Cluster& cluster, const Event& event) {
  for_each_mbarrier(cluster, event,
                    [&](const Event& part, const Place& place) { pass(cluster, part, place); });
}

}  // namespace warplens::analysis::race
