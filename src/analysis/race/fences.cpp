// Release and acquire. A fence prepares what its lanes know, a write to a flag sends that, a read
// of the value delivers it, and the reader's fence makes it visible.
#include <utility>

#include "analysis/race/rules.h"

namespace warplens::analysis::race {
namespace {

using sass::Role;
using sass::Scope;

/// An estimate, since signals share most of what they hold.
constexpr int64_t kBytesForEachSignal = 2 * (sizeof(Signal) + sizeof(Knowledge));
/// More lanes than this write data, not flags, unless they have something to release.
constexpr int kMostFlagLanes = 2;

uint64_t cta_of(const Cluster& cluster, const Event& event) {
  return uint64_t{static_cast<uint32_t>(cluster.id)} * Geometry::kMostRanks + event.rank;
}

SignalWord::Thread thread_of(const Cluster& cluster, const Event& event, uint32_t lane) {
  return cta_of(cluster, event) * Geometry::kMostThreads + uint64_t{event.warp} * trace::kLanes +
         lane;
}

/// Null if no signal was ever written there and `create` is false.
SignalWord* word_at(Cluster& cluster, const Event& event, const Place& place, bool create) {
  if (place.memory == Memory::kPrivate) return nullptr;
  const bool is_global = place.memory == Memory::kGlobal;
  auto& words = is_global && event.step->has_sequence ? cluster.grid.words : cluster.words;
  const uint64_t key = signal_key(place);
  if (const auto found = words.find(key); found != words.end()) return &found->second;
  if (!create || cluster.grid.budget.is_exhausted()) return nullptr;
  if (is_global) cluster.grid.budget.spend(kBytesForEachSignal);
  return &words[key];
}

SharedSignal make_signal(Cluster& cluster, const Event& event, Lanes lanes) {
  Knowledge& sender = cluster.scratch;
  sender.clear();
  cluster.release(event, lanes, sender);
  auto signal = std::make_shared<Signal>();
  auto for_cta = std::make_shared<Knowledge>();
  signal->for_ctas.emplace_back(cta_of(cluster, event), for_cta);
  for_cta->absorb(View::kDeliveredInCta, sender, {View::kReleasedInCta});
  if (event.ordering().scope == Scope::kCta) {
    signal->for_all.absorb(View::kExecuted, sender, kInAnyWay);
    signal->for_all.absorb(View::kTooNarrow, sender, {View::kReleasedInCta});
    for_cta->absorb(View::kSharedProxy, sender, {View::kSharedProxy});
    for_cta->absorb(View::kGlobalProxy, sender, {View::kGlobalProxy});
  } else {
    send_across_ctas(sender, signal->for_all);
  }
  signal->for_all.address_from(cluster.id);
  return signal;
}

void write_signal(Cluster& cluster, const Event& event, uint32_t lane, SignalWord& word,
                  const SharedSignal& signal) {
  const sass::Ordering& ordering = event.ordering();
  const uint64_t operand = event.value(ordering.value, lane);
  if (ordering.role == Role::kStore ||
      (event.outcome == nullptr && ordering.atomic == sass::AtomicOp::kExchange))
    return word.store(operand, signal);
  if (event.outcome == nullptr || (event.outcome->lanes >> lane & 1) == 0)
    return word.reduce(signal);
  const uint64_t old = event.outcome->result(lane);
  const uint64_t value = apply_atomic(ordering, old, operand, event.value(ordering.compare, lane));
  word.begin_exchange(thread_of(cluster, event, lane), old, value, signal);
}

/// A relaxed store to shared memory looks like any other, so its circumstances must tell.
bool may_be_shared_flag(Cluster& cluster, const Event& event) {
  const sass::Ordering& ordering = event.ordering();
  return ordering.role == Role::kStore && ordering.access.space == sass::Space::kShared &&
         ordering.access.bytes <= 8 && cluster.grid.program.reads_shared_signals &&
         (std::has_single_bit(event.lanes) ||
          (event.lanes & cluster.warp_of(event).just_fenced) != 0);
}

}  // namespace

void on_fence(Cluster& cluster, const Event& event) {
  on_acquire(cluster, event, Scope::kCta);
  Warp& warp = cluster.warp_of(event);
  cluster.history(warp.agent()).add(warp.now(), event.opcode_id());
  const bool is_wide = event.ordering().scope == Scope::kGpu;
  warp.prepare(
      event.lanes, {View::kVisible},
      is_wide ? Views{View::kReleasedInCta, View::kReleased} : Views{View::kReleasedInCta});
  // A release passes on what was delivered, whether or not this lane has acquired it.
  if (is_wide) {
    warp.update(event.lanes,
                [](Knowledge& knows) { knows.absorb(View::kReleased, knows, {View::kDelivered}); });
  }
  if (!event.ordering().serves_other) warp.just_fenced |= event.lanes;
  if (is_wide || !event.ordering().serves_other) cluster.mark(event, {Mark::Kind::kFence});
}

void on_acquire(Cluster& cluster, const Event& event, Scope scope) {
  Warp& warp = cluster.warp_of(event);
  if (scope == Scope::kGpu) cluster.mark(event, {Mark::Kind::kAcquire});
  const Views delivered = scope == Scope::kGpu ? Views{View::kDeliveredInCta, View::kDelivered}
                                               : Views{View::kDeliveredInCta};
  warp.update(event.lanes,
              [&](Knowledge& knows) { knows.absorb(View::kVisible, knows, delivered); });
}

void on_proxy_fence(Cluster& cluster, const Event& event) {
  const sass::Ordering& fence = event.ordering();
  const Views shared = fence.fences_shared ? Views{View::kSharedProxy} : Views{};
  const Views global = fence.fences_global ? Views{View::kGlobalProxy} : Views{};
  cluster.warp_of(event).prepare(event.lanes, kInAnyWay, shared | global);
  cluster.mark(event, {Mark::Kind::kProxyFence});
}

void write_signals(Cluster& cluster, const Event& event) {
  if (!event.ordering().may_signal && !may_be_shared_flag(cluster, event)) return;
  Places places;
  event.find_places(0, cluster.grid.program.arch, places);
  const Warp& warp = cluster.warp_of(event);
  bool has_sent = false;
  for (size_t i = 0; i < warp.groups().size(); ++i) {
    const Lanes lanes = warp.groups()[i].lanes & event.lanes;
    const bool sends = warp.groups()[i].knows.has(View::kReleasedInCta) ||
                       std::popcount(event.lanes) <= kMostFlagLanes;
    if (lanes == 0) continue;
    const SharedSignal signal = sends ? make_signal(cluster, event, lanes) : nullptr;
    for_each_lane(lanes, [&](uint32_t lane) {
      if (SignalWord* word = word_at(cluster, event, places[lane], sends))
        write_signal(cluster, event, lane, *word, signal);
    });
    has_sent = has_sent || sends;
  }
  if (has_sent) cluster.mark(event, {Mark::Kind::kFlagWrite});
}

void read_signals(Cluster& cluster, const Event& event, const Places& places) {
  Warp& warp = cluster.warp_of(event);
  Lanes signalled = 0;
  const auto deliver = [&](const SharedSignal& signal, Lanes lanes) {
    if (!signal) return;
    signalled |= lanes;
    warp.update(lanes, [&](Knowledge& knows) {
      knows.join_addressed(signal->for_all, cluster.id);
      for (const auto& [cta, for_cta] : signal->for_ctas) {
        if (cta == cta_of(cluster, event)) knows.join(*for_cta);
      }
    });
  };
  SharedSignal same;
  Lanes lanes = 0;
  for_each_lane(event.lanes, [&](uint32_t lane) {
    SignalWord* word = word_at(cluster, event, places[lane], false);
    SharedSignal signal =
        word != nullptr ? word->read(thread_of(cluster, event, lane), event.result(lane)) : nullptr;
    if (signal) cluster.observed.insert(signal_key(places[lane]));
    if (signal != same) deliver(std::exchange(same, std::move(signal)), std::exchange(lanes, 0));
    lanes |= 1U << lane;
  });
  deliver(same, lanes);
  if (signalled != 0) cluster.mark(warp, event.opcode_id(), signalled, {Mark::Kind::kFlagRead});
}

}  // namespace warplens::analysis::race
