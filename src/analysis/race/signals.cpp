#include "analysis/race/signals.h"

#include <algorithm>
#include <utility>

namespace warplens::analysis::race {
namespace {

/// Beyond those that atomics in flight may have read.
constexpr size_t kRecentWrites = 16;
constexpr size_t kRecentCtas = 8;

}  // namespace

SharedSignal join(const SharedSignal& earlier, const SharedSignal& later) {
  if (!earlier || earlier == later) return later;
  if (!later) return earlier;
  auto both = std::make_shared<Signal>(*later);
  both->for_all.join(earlier->for_all);
  for (const auto& [cta, knows] : earlier->for_ctas) {
    const auto same =
        std::ranges::find(both->for_ctas, cta, [](const auto& entry) { return entry.first; });
    if (same == both->for_ctas.end()) {
      if (both->for_ctas.size() < kRecentCtas) both->for_ctas.emplace_back(cta, knows);
    } else if (same->second != knows) {
      auto joined = std::make_shared<Knowledge>(*same->second);
      joined->join(*knows);
      same->second = std::move(joined);
    }
  }
  return both;
}

uint64_t apply_atomic(const sass::Ordering& atomic, uint64_t old, uint64_t operand,
                      uint64_t compare) {
  using Op = sass::AtomicOp;
  const uint32_t unused_bits = 64 - 8 * std::clamp(atomic.access.bytes, 1U, 8U);
  const bool operand_is_less = atomic.is_signed ? static_cast<int64_t>(operand << unused_bits) <
                                                      static_cast<int64_t>(old << unused_bits)
                                                : operand < old;
  switch (atomic.atomic) {
    case Op::kAdd: return (old + operand) << unused_bits >> unused_bits;
    case Op::kIncrement: return old >= operand ? 0 : old + 1;
    case Op::kDecrement: return old == 0 || old > operand ? operand : old - 1;
    case Op::kExchange: return operand;
    case Op::kCompareAndSwap: return old == compare ? operand : old;
    case Op::kAnd: return old & operand;
    case Op::kOr: return old | operand;
    case Op::kXor: return old ^ operand;
    case Op::kMin: return operand_is_less ? operand : old;
    case Op::kMax: return operand_is_less ? old : operand;
    case Op::kOther: break;
  }
  return old;
}

void SignalWord::store(uint64_t value, SharedSignal signal) { add({value, std::move(signal)}); }

void SignalWord::reduce(const SharedSignal& signal) {
  has_reductions_ = true;
  unplaced_ = join(unplaced_, signal);
}

void SignalWord::begin_exchange(Thread thread, uint64_t old, uint64_t value, SharedSignal signal) {
  if (old == value) return;  // No reader can tell that it happened.
  ++open_;
  add({value, std::move(signal), old, thread});
}

void SignalWord::add(Write write) {
  writes_.push_back(std::move(write));
  if (writes_.size() < 2 * (kRecentWrites + open_)) return;
  const auto recent = writes_.end() - static_cast<ptrdiff_t>(kRecentWrites + open_);
  const auto kept = std::remove_if(writes_.begin(), recent, [&](const Write& old) {
    if (!old.open_in) unplaced_ = join(unplaced_, old.signal);
    return !old.open_in;
  });
  writes_.erase(kept, recent);
}

SignalWord::Write* SignalWord::latest(uint64_t value, const Write* other_than) {
  const auto found = std::find_if(writes_.rbegin(), writes_.rend(), [&](const Write& write) {
    return write.value == value && &write != other_than;
  });
  return found == writes_.rend() ? nullptr : &*found;
}

SharedSignal SignalWord::everything() const {
  SharedSignal all = unplaced_;
  for (const Write& write : writes_) all = join(all, write.signal);
  return all;
}

/// Follows the release sequence back, as far as it is not yet summed up.
void SignalWord::link(Write& write) {
  std::vector<Write*> chain;
  Write* at = &write;
  while (at != nullptr && at->replaces) {
    chain.push_back(at);
    at = latest(*std::exchange(at->replaces, std::nullopt), at);
  }
  SharedSignal carried = at != nullptr ? at->signal : has_reductions_ ? everything() : unplaced_;
  for (auto later = chain.rbegin(); later != chain.rend(); ++later)
    carried = (*later)->signal = join(carried, (*later)->signal);
}

SharedSignal SignalWord::read(Thread thread, uint64_t value) {
  const auto own = std::ranges::find(writes_, thread, &Write::open_in);
  Write* seen = own != writes_.end() ? &*own : latest(value, nullptr);
  if (own != writes_.end()) {
    own->open_in.reset();
    --open_;
  }
  if (seen == nullptr) return has_reductions_ ? everything() : unplaced_;
  link(*seen);
  return has_reductions_ ? join(unplaced_, seen->signal) : seen->signal;
}

}  // namespace warplens::analysis::race
