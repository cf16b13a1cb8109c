// What each warp is waiting for, for the diagnosis of hangs.
#include <algorithm>

#include "analysis/race/rules.h"

namespace warplens::analysis::race {
namespace {

using hang::Wait;
using hang::WarpState;
using sass::Role;

constexpr size_t kMostRetries = 8;

/// These stand in spin loops, and say nothing either way.
bool is_neutral(const Event& event) {
  const sass::Ordering& ordering = event.ordering();
  switch (ordering.role) {
    case Role::kFence:
    case Role::kAcquire:
    case Role::kWarpSync:
    case Role::kWarpMeeting:
    case Role::kShuffle: return true;
    case Role::kAtomic: return ordering.reads_signal() && !event.is_after();
    default: return false;
  }
}

std::optional<Wait> wait_of(const Cluster& cluster, const Event& event) {
  const Role role = event.ordering().role;
  if (!event.step->is_complete || (!event.step->is_retry && !event.step->has_results))
    return std::nullopt;
  if (role == Role::kClusterWait) return Wait{Wait::Kind::kClusterBarrier};
  Places places;
  event.find_places(0, cluster.grid.program.arch, places);
  const uint32_t lane = event.first_lane();
  if (role == Role::kMbarrierWait)
    return Wait{Wait::Kind::kMbarrier, places[lane].address,
                event.input(event.ordering().first, lane) >> 31};
  if (!event.step->has_results) return std::nullopt;
  return Wait{Wait::Kind::kFlag, places[lane].address, event.result(lane),
              places[lane].memory == Memory::kShared};
}

class Observer {
 public:
  Observer(const Cta& cta, uint32_t index)
      : cta_(cta),
        index_(index),
        live_(cta.warps[index].live()),
        activity_(cta.activities[index]) {}

  /// Returns false if it is not known to wait.
  bool add_waits(uint64_t since_ns, std::vector<WarpState>& states) {
    const bool is_idle = activity_.last_progress_ns <= since_ns;
    const Gathering& gathering = cta_.gatherings[index_];
    const auto barrier = cta_.barriers.find(gathering.barrier);
    const bool is_held =
        barrier != cta_.barriers.end() && (barrier->second.waiting >> index_ & 1) != 0;
    add(is_held ? live_ : gathering.at_barrier, gathering.barrier_opcode_id,
        {Wait::Kind::kBarrier, gathering.barrier, gathering.barrier_threads}, states);
    for (auto retry = activity_.retries.rbegin(); retry != activity_.retries.rend(); ++retry) {
      // A cluster barrier blocks in silence; a loop has to show that it still goes round.
      const bool goes_on = retry->wait.kind == Wait::Kind::kClusterBarrier
                               ? (gathering.at_cluster_barrier & retry->lanes) != 0
                               : is_idle && retry->has_repeated && retry->last_ns >= since_ns;
      if (goes_on && !has_alternative(*retry, since_ns))
        add(retry->lanes, retry->opcode_id, retry->wait, states);
    }
    for (const auto& [named, present] : gathering.meetings)
      add(present, gathering.meeting_opcode_id, {Wait::Kind::kWarpSync, named & live_ & ~present},
          states);
    if (placed_ != 0 && is_idle)
      add(activity_.reconverging, std::nullopt, {Wait::Kind::kWarpSync}, states);
    // Any other lane may be computing in silence.
    if (placed_ != live_)
      std::erase_if(states, [&](const WarpState& state) { return state.warp == index_; });
    return placed_ == live_;
  }

 private:
  /// A loop that polls two things ends on either.
  bool has_alternative(const Activity::Retry& retry, uint64_t since_ns) const {
    return std::ranges::any_of(activity_.retries, [&](const Activity::Retry& other) {
      return other.has_repeated && other.last_ns >= since_ns && (other.lanes & retry.lanes) != 0 &&
             other.wait.object != retry.wait.object;
    });
  }

  void add(Lanes lanes, std::optional<uint32_t> instruction, const Wait& wait,
           std::vector<WarpState>& states) {
    lanes &= live_ & ~placed_;
    placed_ |= lanes;
    if (lanes != 0)
      states.push_back({index_, lanes, WarpState::Status::kBlocked, instruction, wait});
  }

  const Cta& cta_;
  const uint32_t index_;
  const Lanes live_;
  const Activity& activity_;
  Lanes placed_ = 0;
};

void add_barriers(const Cta& cta, hang::CtaState& state) {
  for (const auto& [offset, barrier] : cta.mbarriers) {
    if (!barrier.is_valid) continue;
    state.mbarriers[offset] = {static_cast<uint32_t>(barrier.expected),
                               static_cast<uint32_t>(barrier.pending), barrier.bytes,
                               barrier.parity(), barrier.history};
  }
  state.barrier_arrivals.emplace();
  for (const auto& [id, barrier] : cta.barriers) (*state.barrier_arrivals)[id] = barrier.arrivals;
  state.cluster_arrivals = 0;
  for (size_t warp = 0; warp < cta.gatherings.size(); ++warp)
    *state.cluster_arrivals |= cta.gatherings[warp].is_counted_in_cluster ? 1U << warp : 0;
}

}  // namespace

void note_activity(Cluster& cluster, const Event& event) {
  Activity& activity = cluster.ctas[event.rank].activities[event.warp];
  activity.reconverging &= ~event.lanes;
  if (event.ordering().role == Role::kReconverge) activity.reconverging |= event.lanes;
  if ((cluster.warp_of(event).live() & ~activity.reconverging) == 0) activity.reconverging = 0;
  if (is_neutral(event)) return;
  activity.last_opcode_id = event.opcode_id();
  const std::optional<Wait> wait = wait_of(cluster, event);
  if (!wait) {
    activity.last_progress_ns = event.timestamp;
    std::erase_if(activity.retries,
                  [&](const auto& retry) { return (retry.lanes & event.lanes) != 0; });
    return;
  }
  const auto same = std::ranges::find_if(activity.retries, [&](const Activity::Retry& retry) {
    return retry.opcode_id == event.opcode_id() && retry.lanes == event.lanes &&
           retry.wait.object == wait->object && retry.wait.value == wait->value;
  });
  if (same != activity.retries.end()) {
    same->last_ns = event.timestamp;
    same->has_repeated = true;
    return;
  }
  // One wait may have several instructions, of which only one is sampled at a time.
  const bool is_new = std::ranges::none_of(activity.retries, [&](const Activity::Retry& retry) {
    return retry.wait.kind == wait->kind && retry.wait.object == wait->object &&
           retry.wait.value == wait->value;
  });
  if (is_new) activity.last_progress_ns = event.timestamp;
  if (activity.retries.size() >= kMostRetries) activity.retries.erase(activity.retries.begin());
  activity.retries.push_back({event.opcode_id(), event.lanes, *wait, event.timestamp, !is_new});
}

void look_at(const Cluster& cluster, uint64_t now_ns, uint64_t patience_ns, bool is_behind,
             Checker::Look& look) {
  const uint64_t since_ns = now_ns - std::min(now_ns, patience_ns);
  const bool is_trusted = !is_behind && !cluster.grid.ledger.is_in_doubt();
  for (uint32_t rank = 0; rank < cluster.ctas.size(); ++rank) {
    const Cta& cta = cluster.ctas[rank];
    if (cta.live_warps == 0) {
      look.snapshot.finished_ctas = look.snapshot.finished_ctas.value_or(0) + 1;
      continue;
    }
    hang::CtaState& state = look.snapshot.ctas.emplace_back();
    state.cta = cluster.grid.geometry.cta_of(cluster.id, rank);
    add_barriers(cta, state);
    for (uint32_t index = 0; index < cta.warps.size(); ++index) {
      const Activity& activity = cta.activities[index];
      look.last_progress_ns = std::max(look.last_progress_ns, activity.last_progress_ns);
      const Lanes live = cta.warps[index].live();
      const bool is_progressing = activity.last_progress_ns > since_ns;
      if (live == 0 || (is_trusted && Observer(cta, index).add_waits(since_ns, state.warps)))
        continue;
      state.warps.push_back(
          {index, live,
           is_progressing ? WarpState::Status::kProgressing : WarpState::Status::kUnknown,
           activity.last_opcode_id});
    }
  }
}

}  // namespace warplens::analysis::race
