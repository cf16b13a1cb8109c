#include "analysis/race/testing/reference.h"

#include <algorithm>
#include <utility>

namespace warplens::analysis::race::testing {
namespace {

constexpr uint64_t kCtaBytes = 1 << 24;

uint64_t place_of(bool is_global, uint32_t owner, uint32_t address) {
  return (is_global ? kGlobalBase : owner * kCtaBytes) + address;
}

bool is_bulk(Do kind) { return kind == Do::kBulkLoad || kind == Do::kBulkStore; }

}  // namespace

bool Reference::Clock::has(size_t agent, uint32_t time) const {
  return agent < times.size() && times[agent] >= time;
}

void Reference::Clock::raise(size_t agent, uint32_t time) {
  if (agent >= times.size()) times.resize(agent + 1);
  times[agent] = std::max(times[agent], time);
}

void Reference::Clock::join(const Clock& other) {
  if (times.size() < other.times.size()) times.resize(other.times.size());
  for (size_t i = 0; i < other.times.size(); ++i) times[i] = std::max(times[i], other.times[i]);
}

void Reference::Knows::join(const Knows& other) {
  for (const auto clock : {&Knows::seen, &Knows::executed, &Knows::released_in_cta,
                           &Knows::released, &Knows::delivered_in_cta, &Knows::delivered,
                           &Knows::past_shared_proxy, &Knows::past_global_proxy})
    (this->*clock).join(other.*clock);
}

void Reference::Knows::add(size_t agent, uint32_t time) {
  seen.raise(agent, time);
  executed.raise(agent, time);
}

Reference::Knows Reference::Knows::for_other_cta() const {
  return {.executed = executed,
          .delivered = released,
          .past_shared_proxy = past_shared_proxy,
          .past_global_proxy = past_global_proxy};
}

Reference::Reference(const Shape& shape, Reading reading)
    : shape_(shape),
      is_lenient_(reading == Reading::kLenient),
      threads_(size_t{shape.ctas} * shape.threads) {}

size_t Reference::index_of(const Who& who, uint32_t lane) const {
  return who.cta * shape_.threads + who.warp * trace::kLanes + lane;
}

template <typename Visit>
void Reference::each_thread(const Who& who, Visit visit) {
  each_lane(who.lanes, [&](uint32_t lane) { visit(threads_.at(index_of(who, lane))); });
}

Reference::Knows Reference::gather(const Who& who) {
  Knows all;
  each_thread(who, [&](Thread& thread) { all.join(thread.knows); });
  return all;
}

void Reference::tell(const Who& who, const Knows& news) {
  each_thread(who, [&](Thread& thread) { thread.knows.join(news); });
}

std::vector<Reference::Access> Reference::accesses_of(const Op& op) const {
  std::vector<Access> all;
  if (op.kind > Do::kBulkStore) return all;
  each_lane(op.who.lanes, [&](uint32_t lane) {
    const auto add = [&](uint64_t from, bool writes, uint64_t value) {
      all.push_back({ops_, op.kind, op.who, lane, from, from + op.bytes, writes, op.strength, value,
                     threads_[index_of(op.who, lane)].has_fenced});
    };
    const uint64_t place = place_of(op.is_global, op.owner, op.address[lane]);
    if (op.kind < Do::kCopy)
      return add(place, op.kind != Do::kLoad && op.kind != Do::kReadFlag, op.value[lane]);
    const uint64_t other = place_of(true, 0, op.global[lane]);
    add(op.kind == Do::kBulkStore ? place : other, false, 0);
    // Two copies give a byte the same value if they move it by the same distance.
    add(op.kind == Do::kBulkStore ? other : place, true, other - place);
  });
  return all;
}

/// Whether the read follows another lane that wrote the same value in the same instruction.
bool Reference::follows_twin(const Access& write, const Access& read) const {
  const Clock& seen = threads_[index_of(read.who, read.lane)].knows.seen;
  return std::ranges::any_of(accesses_, [&](const Access& twin) {
    return twin.op == write.op && twin.writes && twin.from == write.from &&
           twin.kind != Do::kReduce && twin.value == write.value && seen.has(twin.agent, twin.time);
  });
}

/// Whether another cp.async has already given the bytes that the two share the same value.
bool Reference::repeats_copy(const Access& copy, const Access& other) const {
  const auto is_repeated = [&](const Access& earlier) {
    return earlier.kind == Do::kCopy && earlier.op != copy.op && earlier.value == copy.value &&
           earlier.writes && earlier.from < std::min(copy.to, other.to) &&
           earlier.to > std::max(copy.from, other.from) && (!other.writes || &earlier == &other);
  };
  return copy.kind == Do::kCopy && copy.writes && std::ranges::any_of(accesses_, is_repeated);
}

bool Reference::is_overwritten(const Access& first, const Access& second) const {
  return std::ranges::any_of(accesses_, [&](const Access& write) {
    return write.op > first.op && write.writes && write.from < std::min(first.to, second.to) &&
           write.to > std::max(first.from, second.from);
  });
}

bool Reference::races(const Access& first, const Access& second) const {
  const Strength narrower = std::min(first.strength, second.strength);
  const bool is_one_cta = first.who.cta == second.who.cta;
  if (narrower == Strength::kGpu || (narrower == Strength::kCta && is_one_cta)) return false;
  if (first.op == second.op) return first.value != second.value;

  const Knows& knows = threads_[index_of(second.who, second.lane)].knows;
  const bool is_shared = first.from < kGlobalBase;
  const bool is_over = knows.executed.has(first.agent, first.time);
  // No cache holds shared memory.
  const bool frees_a_slot = !first.writes && (!is_one_cta || is_bulk(second.kind));
  bool is_ordered = knows.seen.has(first.agent, first.time) ||
                    (is_over && is_shared && (frees_a_slot || is_bulk(first.kind))) ||
                    (!second.writes && follows_twin(first, second));
  if (is_lenient_) {
    const bool is_one_warp = is_one_cta && first.who.warp == second.who.warp;
    const auto unlocks = [&](const Access& store, const Access& atomic) {
      return is_shared && store.kind == Do::kStore && store.follows_fence &&
             atomic.strength != Strength::kWeak;
    };
    if (unlocks(first, second) || unlocks(second, first)) return false;
    if (repeats_copy(second, first) || repeats_copy(first, second)) return false;
    if (is_over && is_overwritten(first, second)) return false;
    is_ordered = is_ordered || (is_over && is_shared && is_bulk(second.kind)) ||
                 (is_over && !first.writes && (is_one_warp || is_bulk(first.kind)));
  }
  if (!is_ordered) return true;
  const Clock& fenced = is_shared ? knows.past_shared_proxy : knows.past_global_proxy;
  return first.writes && first.kind < Do::kCopy && is_bulk(second.kind) &&
         !fenced.has(first.agent, first.time);
}

std::vector<Race> Reference::races_of(const Op& op) const {
  std::vector<Race> found;
  const std::vector<Access> added = accesses_of(op);
  for (const Access& second : added) {
    for (const auto* list : {&accesses_, &added}) {
      for (const Access& first : *list) {
        const uint64_t from = std::max(first.from, second.from), to = std::min(first.to, second.to);
        if (from < to && (first.writes || second.writes) && races(first, second))
          found.push_back({first.op, second.op, from, to});
      }
    }
  }
  return found;
}

void Reference::access(const Op& op) {
  for (Access& made : accesses_of(op)) {
    Thread& thread = threads_[index_of(op.who, made.lane)];
    if (op.kind < Do::kCopy) {
      if (!thread.agent) thread.agent = agents_++;
      made.agent = *thread.agent;
      made.time = ++thread.time;
      thread.knows.add(made.agent, made.time);
      if (made.writes) thread.has_fenced = false;
    } else {
      made.agent = agents_++;
      made.time = 1;
    }
    if (op.kind == Do::kCopy) {
      thread.copies.open.push_back(made.agent);
      thread.all_copies.push_back(made.agent);
    } else if (op.kind == Do::kBulkStore) {
      (made.writes ? thread.bulk_writes : thread.bulk_reads).open.push_back(made.agent);
    } else if (op.kind == Do::kBulkLoad) {
      Knows& gathered = at_mbarrier_[{op.owner, op.id}];
      gathered.add(made.agent, made.time);
      gathered.join(op.owner == op.who.cta ? thread.knows : thread.knows.for_other_cta());
    }
    accesses_.push_back(made);
  }
}

void Reference::signal(const Op& op) {
  each_lane(op.who.lanes, [&](uint32_t lane) {
    Knows& knows = threads_[index_of(op.who, lane)].knows;
    const uint64_t place = place_of(op.is_global, op.owner, op.address[lane]);
    const bool counts = op.kind == Do::kCount || op.kind == Do::kCountBlindly;
    Message message = op.kind == Do::kWriteFlag ? Message{} : messages_[{place, op.value[lane]}];
    if (op.kind != Do::kReadFlag) {
      message.for_all.join(knows.for_other_cta());
      message.for_cta[op.who.cta].delivered_in_cta.join(knows.released_in_cta);
      messages_[{place, op.value[lane] + (counts ? 1 : 0)}] = message;
    }
    if (op.kind == Do::kReadFlag || op.kind == Do::kCount) {
      knows.join(message.for_all);
      knows.join(message.for_cta[op.who.cta]);
    }
  });
}

void Reference::complete_groups(const Op& op) {
  const auto complete = [&](Groups& groups, auto learn) {
    for (; groups.committed.size() > op.count; groups.committed.pop_front())
      std::ranges::for_each(groups.committed.front(), learn);
  };
  each_thread(op.who, [&](Thread& thread) {
    complete(thread.copies, [&](size_t agent) { thread.knows.add(agent, 1); });
    Knows bulk;
    complete(thread.bulk_reads, [&](size_t agent) { bulk.add(agent, 1); });
    complete(thread.bulk_writes, [&](size_t agent) {
      bulk.delivered.raise(agent, 1);
      bulk.executed.raise(agent, 1);
    });
    thread.knows.join(bulk);
    if (is_lenient_ && !bulk.executed.times.empty()) tell(op.who, bulk);
  });
}

void Reference::synchronize(const Op& op) {
  const uint32_t cta = op.who.cta;
  const Key barrier{cta, op.id};
  if (op.kind == Do::kBarrierOpens) {
    if (op.count == 0) at_barrier_[barrier].join(exited_[cta]);
    for (const Who& who : std::exchange(waiting_[barrier], {})) tell(who, at_barrier_[barrier]);
    at_barrier_.erase(barrier);
  } else if (op.kind == Do::kClusterWait) {
    const uint32_t first = cta - cta % shape_.ctas_in_cluster;
    Knows news = at_cluster_barrier_[cta];
    for (uint32_t peer = first; peer < first + shape_.ctas_in_cluster; ++peer)
      news.join(at_cluster_barrier_[peer].for_other_cta());
    tell(op.who, news);
  } else if (op.kind == Do::kClusterArrive || op.kind == Do::kExit) {
    at_cluster_barrier_[cta].join(gather(op.who));
    if (op.kind == Do::kExit) exited_[cta].join(gather(op.who));
  } else if (op.kind == Do::kBarrier || op.kind == Do::kBarrierArrive) {
    at_barrier_[barrier].join(gather(op.who));
    if (op.kind == Do::kBarrier) waiting_[barrier].push_back(op.who);
  } else {
    tell(op.who, gather(op.who));
  }
}

/// A phase keeps what earlier ones gathered, since arrivals form one release sequence.
void Reference::use_mbarrier(const Op& op) {
  const Key key{op.owner, op.id};
  if (op.kind == Do::kPhaseCompletes) past_mbarrier_[key] = at_mbarrier_[key];
  if (op.kind == Do::kWaitPhase) tell(op.who, past_mbarrier_[key]);
  if (op.kind != Do::kArrive && op.kind != Do::kArriveAfterCopies) return;
  at_mbarrier_[key].join(op.owner == op.who.cta ? gather(op.who) : gather(op.who).for_other_cta());
  if (op.kind == Do::kArrive) return;
  each_thread(op.who, [&](Thread& thread) {
    for (const size_t agent : thread.all_copies) at_mbarrier_[key].add(agent, 1);
  });
}

void Reference::fence(const Op& op) {
  const Knows warp = is_lenient_ ? gather(op.who) : Knows{};
  each_thread(op.who, [&](Thread& thread) {
    Knows& knows = thread.knows;
    if (op.kind == Do::kProxyFence) {
      (op.is_global ? knows.past_global_proxy : knows.past_shared_proxy)
          .join(is_lenient_ ? warp.executed : knows.seen);
      return;
    }
    knows.seen.join(knows.delivered_in_cta);
    if (op.kind == Do::kAcquire) knows.seen.join(knows.delivered);
    if (op.kind != Do::kFence) return;
    thread.has_fenced = true;
    knows.released_in_cta.join(knows.seen);
    knows.released_in_cta.join(warp.seen);
    knows.executed.join(warp.seen);
    if (op.strength != Strength::kGpu) return;
    for (const Clock* clock : {&std::as_const(knows).seen, &warp.seen, &warp.delivered})
      knows.released.join(*clock);
  });
}

void Reference::run(const Op& op) {
  access(op);
  const auto commit = [](Groups& groups) {
    groups.committed.push_back(std::exchange(groups.open, {}));
  };
  if (is_lenient_ && (op.kind == Do::kBarrierArrive || op.kind == Do::kClusterWait))
    tell(op.who, gather(op.who));

  if (op.kind >= Do::kReadFlag && op.kind <= Do::kCountBlindly) signal(op);
  if (op.kind == Do::kCommitCopies)
    each_thread(op.who, [&](Thread& thread) { commit(thread.copies); });
  if (op.kind == Do::kCommitBulk) {
    each_thread(op.who, [&](Thread& thread) {
      commit(thread.bulk_reads);
      commit(thread.bulk_writes);
    });
  }
  if (op.kind == Do::kWaitGroups) complete_groups(op);
  // A converged __syncwarp and an acquire at a CTA's scope are the same NOP.
  if (op.kind >= Do::kFence || op.kind == Do::kConvergedSync) fence(op);
  if (op.kind >= Do::kConvergedSync && op.kind <= Do::kExit) synchronize(op);
  if (op.kind >= Do::kInitMbarrier && op.kind <= Do::kWaitPhase) use_mbarrier(op);
  ++ops_;
}

}  // namespace warplens::analysis::race::testing
