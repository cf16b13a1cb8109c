#include "analysis/race/conflicts.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "analysis/race/rules.h"

namespace warplens::analysis::race {
namespace {

using sass::Purpose;
using sass::Role;
using sass::Scope;

constexpr size_t kMostReaders = 1 << 16;
/// Every access looks at all the writes of its line.
constexpr size_t kMostWriters = 512;
constexpr int64_t kBillingBytes = 1 << 16;

constexpr Views kHappensBefore{View::kVisible};
constexpr Views kOnceAcquired{View::kVisible, View::kDeliveredInCta, View::kDelivered};
constexpr Views kAtAnyScope{View::kVisible, View::kDeliveredInCta, View::kDelivered,
                            View::kTooNarrow};

Lanes lanes_touching(const Access& access, ByteMask bytes) {
  Lanes lanes = 0;
  for_each_lane(access.lanes, [&](uint32_t lane) {
    if ((access.bytes_of(lane) & bytes) != 0) lanes |= 1U << lane;
  });
  return lanes;
}

bool is_same_value(const Line& line, const Written& written, ByteMask bytes) {
  if (!written.is_known || !line.values || (bytes & ~line.values->known) != 0) return false;
  bool same = true;
  for_each_run(bytes, [&](uint32_t first, uint32_t count) {
    same = same && std::memcmp(&line.values->bytes[first], &written.bytes[first], count) == 0;
  });
  return same;
}

void note_values(Line& line, ByteMask bytes, const Written& written) {
  if (!written.is_known) {
    if (line.values) line.values->known &= ~bytes;
    return;
  }
  line.ensure_values().known |= bytes;
  for_each_run(bytes, [&](uint32_t first, uint32_t count) {
    std::memcpy(&line.values->bytes[first], &written.bytes[first], count);
  });
}

/// CUTLASS has no proxy fence after a read, and Triton none after cp.async.
Severity without_proxy_fence(const Actor& first) {
  return !first.writes || first.via == Via::kCopy ? Severity::kInfo : Severity::kError;
}

/// Whether a store of a word just after a fence can be what this waits for.
bool may_take_lock(const sass::Ordering& access) {
  return access.scope != Scope::kWeak &&
         (access.role == Role::kLoad || access.purpose == Purpose::kPoll ||
          access.atomic == sass::AtomicOp::kCompareAndSwap ||
          access.atomic == sass::AtomicOp::kExchange);
}

/// Whether a load and a write are a signal whose strength the instructions do not show.
bool is_signal(const sass::Ordering& load, const sass::Ordering& write, const Actor& writer,
               Memory memory) {
  if (load.role != Role::kLoad || writer.via != Via::kLanes) return false;
  if (load.purpose == Purpose::kGuess) return write.role == Role::kAtomic;
  if (memory != Memory::kShared || write.matrices != 0) return false;
  return load.purpose == Purpose::kPoll ||
         (load.purpose == Purpose::kMayAcquire && writer.follows_fence);
}

}  // namespace

/// A copy's global source is not strong because its destination is, and so for a reduction's.
Scope scope_of(const sass::Ordering& ordering, const Actor& actor) {
  const bool copies = ordering.role == Role::kCopy || ordering.role == Role::kBulkCopy;
  return copies && !actor.writes ? Scope::kWeak : ordering.scope;
}

void remember_settled(Line& line, const Access& access, const Written& written) {
  if (access.actor.writes) {
    for (AccessList* list : {&line.reads, &line.writes}) {
      for (Access& earlier : list->accesses) earlier.bytes &= ~access.bytes;
      list->tidy(access.bytes);
    }
    note_values(line, access.bytes, written);
  }
  AccessList& list = access.actor.writes ? line.writes : line.reads;
  list.add(access, AccessList::Witnesses::kAll, kMostReaders);
}

struct Judge::Part {
  const Place& place;
  const Access& access;
};

struct Judge::Subject : Part {
  const Written& written;
  const Line& line;
};

Judge::Judge(Cluster& cluster, const Event& event, const Actor& actor)
    : cluster_(cluster),
      event_(event),
      warp_(cluster.warp_of(event)),
      actor_(actor),
      ordering_(event.ordering()) {}

void Judge::check(const Place& place, const Access& access, const Written& written) {
  const uint64_t number = place.address / kLineBytes;
  const auto check_in = [&](Line& line) { check_line(line, {{place, access}, written, line}); };
  if (place.memory != Memory::kGlobal) {
    Cta& owner = cluster_.ctas[place.rank];
    if (place.memory == Memory::kShared && !owner.whole_accesses.has_spilled)
      spill_whole_accesses(cluster_, place.rank);
    LocalShadow& shadow = place.memory == Memory::kShared ? owner.shared : owner.tensor;
    if (Line* line = shadow.find(number)) check_in(*line);
    return;
  }
  Grid& grid = cluster_.grid;
  if (grid.budget.is_exhausted()) return;
  cluster_.unbilled_bytes += grid.shadow.visit(number, check_in);
  if (cluster_.unbilled_bytes >= kBillingBytes)
    grid.budget.spend(std::exchange(cluster_.unbilled_bytes, 0));
}

void Judge::check_line(Line& line, const Subject& subject) {
  const bool is_strong = scope_of(ordering_, actor_) == Scope::kGpu;
  ByteMask repeated = 0;
  has_raced_ = false;
  check_list(line.writes, subject, repeated);
  if (line.strong && !is_strong) check_list(line.strong->writes, subject, repeated);
  if (actor_.writes) check_list(line.reads, subject, repeated);
  if (actor_.writes && line.strong && !is_strong) check_list(line.strong->reads, subject, repeated);
  remember(line, subject);
}

void Judge::check_list(AccessList& list, const Subject& subject, ByteMask& repeated) {
  // A strong write cannot stand in for others, since later strong accesses pass it by.
  const bool takes_over = actor_.writes && scope_of(ordering_, actor_) != Scope::kGpu;
  const ByteMask bytes = subject.access.bytes;
  ByteMask kept = 0;
  for (Access& earlier : list.accesses) {
    if ((earlier.bytes & bytes) == 0) continue;
    const ByteMask settled = judge(earlier, subject, repeated);
    if (takes_over) earlier.bytes &= ~settled;
    kept |= earlier.bytes & bytes;
  }
  if ((list.crowded() & bytes & ~kept) != 0 || (!takes_over && (list.crowded() & bytes) != 0)) {
    if (!has_raced_ && cluster_.grid.program.ordering.orders_clusters)
      cluster_.note_unchecked(event_,
                              "follows more unordered accesses to its bytes than are remembered");
  }
  if (takes_over) list.tidy(bytes & ~kept);
}

void Judge::remember(Line& line, const Subject& subject) {
  const bool is_strong = scope_of(ordering_, actor_) == Scope::kGpu;
  const Access& access = subject.access;
  AccessList& list =
      is_strong ? (actor_.writes ? line.ensure_strong().writes : line.ensure_strong().reads)
                : (actor_.writes ? line.writes : line.reads);
  const bool needs_few =
      subject.place.memory == Memory::kGlobal && !cluster_.grid.program.ordering.orders_clusters;
  const bool is_capped =
      actor_.writes && !is_strong && subject.place.memory == Memory::kGlobal && !needs_few;
  list.add(access, needs_few ? AccessList::Witnesses::kTwoClusters : AccessList::Witnesses::kAll,
           is_capped ? kMostWriters : kMostReaders);
  if (actor_.writes) note_values(line, access.bytes, subject.written);
}

bool Judge::settle_whole(const Participant& earlier, Lanes lanes, uint32_t shared_lines) {
  const Actor& first = earlier.actor;
  if (!knows_whole(earlier, lanes, kHappensBefore)) {
    const Excuse excuse = excuse_for(first, Memory::kShared);
    if (excuse == Excuse::kNone || may_overlap(first, Memory::kShared) ||
        !knows_whole(earlier, lanes, kInAnyWay)) {
      return false;
    }
    if (excuse == Excuse::kFreedByProducts) {
      return cluster_.count_again(
          Ledger::key_of(Cause::kOtherWarpsWait, Severity::kInfo, first, actor_), shared_lines);
    }
  }
  if (!needs_proxy_fence(first, Memory::kShared)) return true;
  const Lanes unfenced = earlier.lanes & ~fenced_lanes(first, Memory::kShared);
  if (unfenced == 0) return true;
  // Whether its bytes have been overwritten since can only change a count.
  return unfenced == earlier.lanes && without_proxy_fence(first) == Severity::kInfo &&
         cluster_.count_again(Ledger::key_of(Cause::kNoProxyFence, Severity::kInfo, first, actor_),
                              shared_lines);
}

bool Judge::knows_whole(const Participant& earlier, Lanes lanes, Views views) const {
  const Stamp stamp{earlier.actor.agent, earlier.lanes, earlier.actor.time};
  if (lanes != 0) {
    return std::ranges::all_of(warp_.groups(), [&](const Warp::Group& group) {
      return (group.lanes & lanes) == 0 || group.knows.knows(views, stamp);
    });
  }
  return (earlier.lanes & ~known_to_any(earlier.actor, views, is_own(earlier.actor))) == 0;
}

bool Judge::settle(const Place& place, const Access& earlier, const Access& later) {
  const Actor& first = earlier.actor;
  if (const ByteMask open = unordered(earlier, later, kHappensBefore); open != 0) {
    const Excuse excuse = excuse_for(first, place.memory);
    if (excuse == Excuse::kNone || may_overlap(first, place.memory) ||
        unordered(earlier, later, kInAnyWay) != 0) {
      return false;
    }
    if (excuse == Excuse::kFreedByProducts)
      report(Cause::kOtherWarpsWait, Severity::kInfo, earlier, {place, later}, open);
  }
  judge_proxy(earlier, {place, later});
  return true;
}

bool Judge::settles_in_silence(const Actor& earlier) const {
  return !actor_.uses_async_proxy() &&
         excuse_for(earlier, Memory::kShared) != Excuse::kFreedByProducts;
}

/// `repeated` gathers the bytes at which this write only repeats one that it is not ordered with.
ByteMask Judge::judge(const Access& earlier, const Subject& subject, ByteMask& repeated) {
  const ByteMask overlap = earlier.bytes & subject.access.bytes;
  ByteMask open = unordered(earlier, subject.access, kHappensBefore);
  if (open == 0) {
    judge_proxy(earlier, subject);
    return overlap;
  }
  const ByteMask settled = overlap & ~open;
  if (may_overlap(earlier.actor, subject.place.memory)) return settled;
  if (earlier.actor.writes && actor_.writes && is_same_value(subject.line, subject.written, open)) {
    if (unordered(earlier, subject.access, kInAnyWay) != 0) {
      repeated |= open;
      report(Cause::kSameValue, Severity::kInfo, earlier, subject, open);
      return settled;
    }
  }
  if (!actor_.writes) open &= ~seen_from_others(earlier, subject);
  if (!earlier.actor.writes) open &= ~repeated;
  if (open == 0) return settled;
  if (judge_unordered(earlier, subject, open)) judge_proxy(earlier, subject);
  return settled | open;
}

/// Returns true if the hardware orders them all the same.
bool Judge::judge_unordered(const Access& earlier, const Subject& subject, ByteMask bytes) {
  const auto is_open_in = [&](Views views) {
    return (unordered(earlier, subject.access, views) & bytes) != 0;
  };
  const auto say = [&](Cause cause, Severity severity) {
    report(cause, severity, earlier, subject, bytes);
    return false;
  };
  const Actor& first = earlier.actor;
  const sass::Ordering& before = cluster_.grid.program.ordering.instructions[first.opcode_id];
  if (is_open_in(kInAnyWay)) {
    const bool both_strong =
        scope_of(before, first) != Scope::kWeak && scope_of(ordering_, actor_) != Scope::kWeak;
    return say(both_strong ? Cause::kNarrowAtomic : Cause::kUnordered, Severity::kError);
  }

  if (is_observed(earlier, subject, bytes)) return true;

  const Excuse excuse = excuse_for(first, subject.place.memory);
  if (excuse == Excuse::kIsOver) return true;
  if (lacks_own_wait(first)) return say(Cause::kOtherWarpsWait, Severity::kWarning);
  if (excuse == Excuse::kFreedByProducts) return say(Cause::kOtherWarpsWait, Severity::kInfo);

  const bool is_global = subject.place.memory == Memory::kGlobal;
  const bool is_one_warp = first.is_in_cta_of(actor_) && first.warp == actor_.warp;
  if (!is_open_in(kOnceAcquired)) {
    const bool may_hit_stale_line = is_global && !actor_.writes && actor_.via != Via::kBulk &&
                                    ordering_.scope != Scope::kGpu &&
                                    (!first.is_in_cta_of(actor_) || first.via == Via::kBulk);
    return say(Cause::kNoAcquire, may_hit_stale_line ? Severity::kError : Severity::kWarning);
  }
  const Severity severity = first.writes && !is_one_warp ? Severity::kError : Severity::kWarning;
  return say(is_open_in(kAtAnyScope) ? Cause::kNoRelease : Cause::kNarrowFence, severity);
}

bool Judge::lacks_own_wait(const Actor& first) const {
  return cluster_.grid.program.ordering.instructions[first.opcode_id].role == Role::kWarpgroupMma &&
         first.is_in_cta_of(actor_) && !actor_.uses_async_proxy();
}

/// Whether no fence is needed once `first` is known to have executed.
bool Judge::needs_only_to_be_over(const Actor& first, Memory memory) const {
  if (lacks_own_wait(first)) return false;
  const bool is_global = memory == Memory::kGlobal;
  const bool is_one_warp = first.is_in_cta_of(actor_) && first.warp == actor_.warp;
  const bool has_completed = first.via != Via::kLanes && first.via != Via::kCopy;
  // No cache stands before shared memory, so there it is enough that a read or a copy is over.
  const bool frees_a_slot =
      !is_global && (!first.is_in_cta_of(actor_) || actor_.uses_async_proxy());
  if (!first.writes && (frees_a_slot || is_one_warp || has_completed)) return true;
  return !is_global && (has_completed || actor_.uses_async_proxy());
}

Judge::Excuse Judge::excuse_for(const Actor& first, Memory memory) const {
  if (needs_only_to_be_over(first, memory)) return Excuse::kIsOver;
  if (first.writes || memory == Memory::kGlobal || lacks_own_wait(first)) return Excuse::kNone;
  // Has a wait for the wgmma of the warp that read led here? cuBLAS frees what the warp had read by
  // the same wait.
  const std::optional<Agent> agent = cluster_.ctas[first.rank].warps[first.warp].mma_agent;
  const bool has_heard = agent && warp_.has_heard_of({*agent, kAllLanes, 1}, event_.lanes);
  return has_heard ? Excuse::kFreedByProducts : Excuse::kNone;
}

/// A signal's own write comes after its fence, and is ordered by having been read.
bool Judge::is_observed(const Access& earlier, const Subject& subject, ByteMask bytes) const {
  const sass::Ordering& before =
      cluster_.grid.program.ordering.instructions[earlier.actor.opcode_id];
  if (earlier.actor.via != Via::kLanes || (!before.may_signal && !earlier.actor.follows_fence))
    return false;
  bool all = true;
  for_each_lane(lanes_touching(earlier, bytes), [&](uint32_t lane) {
    Place word = subject.place;
    word.address += earlier.offsets[lane];
    all = all && cluster_.observed.contains(signal_key(word));
  });
  return all;
}

bool Judge::needs_proxy_fence(const Actor& first, Memory memory) const {
  return actor_.uses_async_proxy() && memory != Memory::kTensor &&
         (first.via == Via::kLanes || first.via == Via::kCopy);
}

Lanes Judge::fenced_lanes(const Actor& first, Memory memory) const {
  return known_to_any(first, {memory == Memory::kShared ? View::kSharedProxy : View::kGlobalProxy},
                      false);
}

void Judge::judge_proxy(const Access& earlier, const Part& part) {
  const Actor& first = earlier.actor;
  if (!needs_proxy_fence(first, part.place.memory)) return;
  const ByteMask open =
      earlier.bytes_of_lanes(~fenced_lanes(first, part.place.memory)) & part.access.bytes;
  if (open != 0) report(Cause::kNoProxyFence, without_proxy_fence(first), earlier, part, open);
}

/// For an operation that the event's lanes start together.
Lanes Judge::known_to_any(const Actor& actor, Views views, bool own) const {
  Lanes known = own ? event_.lanes : 0;
  for (const Warp::Group& group : warp_.groups()) {
    if ((group.lanes & event_.lanes) != 0) known |= known_lanes(group.knows, actor, views);
  }
  return known;
}

Lanes Judge::known_lanes(const Knowledge& knows, const Actor& actor, Views views) const {
  return actor.cluster == cluster_.id
             ? knows.lanes_known(views, actor.agent, actor.time)
             : knows.lanes_known(views, actor.cluster, actor.agent, actor.time);
}

/// Whether each lane of this warp knows its own share of it.
bool Judge::is_own(const Actor& earlier) const {
  if (earlier.cluster != cluster_.id) return false;
  return earlier.agent == warp_.agent() ||
         (earlier.agent == warp_.copies.agent && earlier.time <= warp_.copies.completed());
}

/// The bytes of `later` at which one of its lanes does not know of one of `earlier`'s.
ByteMask Judge::unordered(const Access& earlier, const Access& later, Views views) const {
  const bool own = is_own(earlier.actor);
  // Lanes that stored a byte together stored one value, or were reported then.
  const bool needs_one_lane =
      !later.actor.writes &&
      cluster_.grid.program.ordering.instructions[earlier.actor.opcode_id].role != Role::kAtomic;
  if (later.lane_bytes == 0) {
    const Lanes known = known_to_any(earlier.actor, views, own);
    const ByteMask seen = needs_one_lane ? earlier.bytes_of_lanes(known) : 0;
    return earlier.bytes_of_lanes(~known) & later.bytes & ~seen;
  }
  ByteMask open = 0;
  for (const Warp::Group& group : warp_.groups()) {
    const Lanes lanes = group.lanes & later.lanes;
    if (lanes == 0) continue;
    const Lanes unknown = earlier.lanes & ~known_lanes(group.knows, earlier.actor, views);
    if (unknown == 0) continue;
    const ByteMask seen = needs_one_lane ? earlier.bytes_of_lanes(~unknown) : 0;
    if (!own) {
      open |= earlier.bytes_of_lanes(unknown) & later.bytes_of_lanes(lanes) & ~seen;
      continue;
    }
    ByteMask once = 0, twice = 0;
    for_each_lane(unknown, [&](uint32_t lane) {
      twice |= once & earlier.bytes_of(lane);
      once |= earlier.bytes_of(lane);
    });
    if (needs_one_lane) twice = 0;
    for_each_lane(lanes, [&](uint32_t lane) {
      const ByteMask mine = (unknown >> lane & 1) != 0 ? earlier.bytes_of(lane) : 0;
      open |= later.bytes_of(lane) & (twice | (once & ~mine)) & ~seen;
    });
  }
  return open;
}

/// Whether the two are allowed to be concurrent.
bool Judge::may_overlap(const Actor& earlier, Memory memory) const {
  const sass::Ordering& before = cluster_.grid.program.ordering.instructions[earlier.opcode_id];
  const Scope first = scope_of(before, earlier), second = scope_of(ordering_, actor_);
  const Scope narrower = std::min(first, second);
  if (narrower == Scope::kGpu || (narrower == Scope::kCta && earlier.is_in_cta_of(actor_)))
    return true;
  // The tensor core runs one thread's products in order.
  if (memory == Memory::kTensor) return earlier.via == Via::kMma && earlier.agent == actor_.agent;
  const bool is_lock =
      memory == Memory::kShared && ((earlier.follows_fence && may_take_lock(ordering_)) ||
                                    (actor_.follows_fence && may_take_lock(before)));
  return is_lock || is_signal(before, ordering_, actor_, memory) ||
         is_signal(ordering_, before, earlier, memory);
}

/// Writes that share bytes wrote the same value there, so a read need follow only one of them.
ByteMask Judge::seen_from_others(const Access& earlier, const Subject& subject) const {
  const Line& line = subject.line;
  if (!line.values || scope_of(cluster_.grid.program.ordering.instructions[earlier.actor.opcode_id],
                               earlier.actor) == Scope::kGpu)
    return 0;
  ByteMask seen = 0;
  for (const Access& other : line.writes.accesses) {
    if (&other == &earlier || (other.bytes & earlier.bytes) == 0) continue;
    seen |= other.bytes & ~unordered(other, subject.access, kHappensBefore);
  }
  return seen & line.values->known;
}

void Judge::report(Cause cause, Severity severity, const Access& earlier, const Part& subject,
                   ByteMask bytes) {
  // A reg_trace may lack the values, which could be the same.
  if (ordering_.role == Role::kStore && !event_.step->has_values && earlier.actor.writes &&
      event_.step->site.mode != trace::Mode::kRace)
    severity = std::max(severity, Severity::kWarning);
  has_raced_ = has_raced_ || severity != Severity::kInfo;
  const Actor& first = earlier.actor;
  Violation violation{.cause = cause,
                      .severity = severity,
                      .first = Participant{first, lanes_touching(earlier, bytes)},
                      .second = {actor_, lanes_touching(subject.access, bytes)},
                      .place = subject.place,
                      .bytes = count_bytes(bytes)};
  violation.place.address += first_byte(bytes);
  for (const Warp::Group& group : warp_.groups()) {
    if (first.cluster != cluster_.id || (group.lanes & violation.second.lanes) == 0) continue;
    const Time seen = group.knows.time_known(first.agent, violation.first->lanes);
    violation.last_ordered_by = cluster_.history(first.agent).find(seen);
    violation.signalled_by_other_lane = first.via == Via::kLanes && !is_own(first) &&
                                        known_lanes(group.knows, first, kHappensBefore) != 0;
  }
  if (subject.access.lane_bytes == 0) violation.second.lanes = event_.lanes;
  cluster_.report(violation);
}

void Judge::report_clash(const Place& line, Lanes lanes, ByteMask bytes) {
  if (ordering_.scope != Scope::kWeak) return;
  Violation violation{.first = Participant{actor_, lanes},
                      .second = {actor_, lanes},
                      .place = line,
                      .bytes = count_bytes(bytes)};
  violation.place.address += first_byte(bytes);
  cluster_.report(violation);
}

}  // namespace warplens::analysis::race
