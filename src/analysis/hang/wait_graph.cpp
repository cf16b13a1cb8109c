#include "analysis/hang/wait_graph.h"

#include <algorithm>
#include <bit>

namespace warplens::analysis::hang {
namespace {

using Kind = Wait::Kind;
using sass::Role;

template <typename Item>
bool has(const std::vector<Item>& items, const Item& item) {
  return std::ranges::find(items, item) != items.end();
}

bool lacks_only_bytes(const MbarrierState& barrier) {
  return barrier.pending == 0 && barrier.pending_bytes != 0;
}
bool is_untouched(const MbarrierState& barrier) {
  return barrier.pending == barrier.expected && barrier.pending_bytes == 0;
}

class Builder {
 public:
  Builder(const Geometry& geometry, const KernelCode& code, Paths& paths)
      : geometry_(geometry), code_(code), paths_(paths) {}

  std::vector<WaitNode> build(const std::vector<const CtaState*>& cluster) {
    for (const CtaState* cta : cluster) {
      for (const WarpState& state : cta->warps) {
        if (state.wait && state.instruction)
          add({{geometry_.rank_of(cta->cta), state.warp}, cta, &state, *state.instruction},
              *state.wait);
      }
      for (const auto& [offset, barrier] : cta->mbarriers) {
        if (barrier.history)
          have_arrived_.insert(barrier.history->arrived_by.begin(),
                               barrier.history->arrived_by.end());
      }
    }
    for (size_t index = 0; index < nodes_.size(); ++index) connect(index);
    break_cycles();
    excuse_flags();
    return std::move(nodes_);
  }

 private:
  void add(const Waiter& waiter, const Wait& wait) {
    const auto is_same = [&](const WaitNode& node) {
      if (node.wait.kind != wait.kind) return false;
      if (wait.kind == Kind::kClusterBarrier) return true;
      const Waiter& first = node.waiters.front();
      return first.cta == waiter.cta && node.wait.object == wait.object &&
             (wait.object || first.instruction == waiter.instruction) &&
             (wait.kind != Kind::kWarpSync || first.id == waiter.id);
    };
    auto node = std::ranges::find_if(nodes_, is_same);
    if (node == nodes_.end()) node = nodes_.insert(node, {.wait = wait});
    node->waiters.push_back(waiter);
    if (wait.kind == Kind::kBarrier) node->arrived_warps |= 1U << waiter.id.warp % 32;
  }

  void connect(size_t index) {
    WaitNode& node = nodes_[index];
    const CtaState& cta = *node.waiters.front().cta;
    const auto object = static_cast<uint32_t>(node.wait.object.value_or(0));
    if (node.wait.kind == Kind::kMbarrier && node.wait.object && cta.mbarriers.contains(object))
      node.mbarrier = &cta.mbarriers.at(object);
    if (node.wait.kind == Kind::kBarrier && cta.barrier_arrivals &&
        cta.barrier_arrivals->contains(object))
      node.arrived_warps |= cta.barrier_arrivals->at(object);

    for (size_t other = 0; other < nodes_.size(); ++other) {
      for (const Waiter& waiter : nodes_[other].waiters) {
        if (other == index || !is_missing(node, waiter)) continue;
        const bool can = can_signal(node, waiter);
        (can ? node.awaited : node.unable).push_back(waiter);
        if (can) node.depends_on.insert(other);
      }
    }
    if (!can_be_freed(node)) {
      node.depends_on.clear();
      node.cause = cause_of(node);
    }
  }

  static bool is_missing(const WaitNode& node, const Waiter& waiter) {
    const Waiter& first = node.waiters.front();
    switch (node.wait.kind) {
      case Kind::kBarrier:
        return waiter.cta == first.cta && (node.arrived_warps >> waiter.id.warp % 32 & 1) == 0;
      case Kind::kClusterBarrier:
        return (waiter.cta->cluster_arrivals.value_or(0) >> waiter.id.warp % 32 & 1) == 0;
      case Kind::kWarpSync: return waiter.id == first.id;
      case Kind::kFlag: return false;
      case Kind::kMbarrier: break;
    }
    if (node.mbarrier == nullptr || !node.mbarrier->history || lacks_only_bytes(*node.mbarrier))
      return true;
    const MbarrierState::History& history = *node.mbarrier->history;
    return !has(history.arrived, waiter.id) &&
           (history.arrived_before.empty() || has(history.arrived_before, waiter.id));
  }

  bool signals(const WaitNode& node, uint32_t opcode_id) const {
    const sass::Ordering& ordering = code_.ordering.instructions[opcode_id];
    const Role role = ordering.role;
    const auto* id = std::get_if<sass::Immediate>(&ordering.first);
    switch (node.wait.kind) {
      case Kind::kBarrier:
        if (role == Role::kExit) return node.wait.value.value_or(0) == 0;
        return (role == Role::kBarrier || role == Role::kBarrierArrive) &&
               (id == nullptr || !node.wait.object ||
                static_cast<uint64_t>(id->value) == *node.wait.object);
      case Kind::kClusterBarrier: return role == Role::kClusterArrive;
      case Kind::kWarpSync: return role == Role::kWarpMeeting || role == Role::kExit;
      case Kind::kFlag: return false;
      case Kind::kMbarrier: break;
    }
    if (node.mbarrier != nullptr && lacks_only_bytes(*node.mbarrier))
      return role == Role::kBulkCopy || role == Role::kAsyncStore;
    return role == Role::kMbarrierArrive || role == Role::kMbarrierAfterCopies ||
           role == Role::kTensorCommit;
  }

  bool can_signal(const WaitNode& node, const Waiter& waiter) {
    return std::ranges::any_of(paths_.ahead_of(waiter.instruction),
                               [&](uint32_t at) { return signals(node, at); });
  }

  static bool can_be_freed(const WaitNode& node) {
    if (node.wait.kind == Kind::kClusterBarrier && !node.unable.empty()) return false;
    uint32_t coming = node.arrived_warps;
    for (const Waiter& waiter : node.awaited) coming |= 1U << waiter.id.warp % 32;
    const bool is_short = node.wait.kind == Kind::kBarrier &&
                          32U * std::popcount(coming) < node.wait.value.value_or(0);
    return !node.awaited.empty() && !is_short;
  }

  /// A phase has completed that the waiters never saw, and nobody has begun the next.
  static bool has_wrong_phase(const WaitNode& node) {
    const MbarrierState& barrier = *node.mbarrier;
    if (!is_untouched(barrier)) return false;
    if (!barrier.history) return barrier.parity == 1;
    return barrier.history->phase > 0 &&
           !has(barrier.history->passed_last, node.waiters.front().id);
  }

  static std::string_view cause_of(const WaitNode& node) {
    switch (node.wait.kind) {
      case Kind::kBarrier:
        return node.wait.value.value_or(0) != 0 ? cause::kBarrierCount : cause::kUnknown;
      case Kind::kClusterBarrier:
        return node.awaited.empty() && node.unable.empty() ? cause::kUnknown
                                                           : cause::kSkippedClusterBarrier;
      case Kind::kWarpSync: return cause::kMissingLanes;
      case Kind::kFlag: return cause::kFlagNeverSet;
      case Kind::kMbarrier: break;
    }
    if (node.mbarrier == nullptr || node.wait.value != node.mbarrier->parity)
      return cause::kUnknown;
    if (lacks_only_bytes(*node.mbarrier)) return cause::kMissingBytes;
    return has_wrong_phase(node) ? cause::kWrongPhase : cause::kMissingArrivals;
  }

  /// Every arrival ahead of the awaited warps has run already, and went to other mbarriers.
  bool is_passed_over(const WaitNode& node) {
    const auto& history = node.mbarrier->history;
    return history && history->arrived_by.empty() &&
           std::ranges::all_of(node.awaited, [&](const Waiter& waiter) {
             return std::ranges::all_of(paths_.ahead_of(waiter.instruction), [&](uint32_t at) {
               return !signals(node, at) || have_arrived_.contains(at);
             });
           });
  }

  /// In a loop everyone has a way to every signal, so most hangs look circular. A wait with a fault
  /// of its own is the better root. Zero for none.
  int suspicion(const WaitNode& node) {
    if (node.wait.kind == Kind::kClusterBarrier) return 3;
    if (node.mbarrier == nullptr) return 0;
    if (lacks_only_bytes(*node.mbarrier)) return 5;
    if (node.mbarrier->history && has_wrong_phase(node)) return 4;
    if (is_passed_over(node)) return 2;
    return !node.mbarrier->history && !is_untouched(*node.mbarrier) ? 1 : 0;
  }

  std::set<size_t> reached_from(size_t start) const {
    std::set<size_t> reached;
    for (std::vector<size_t> open{start}; !open.empty();) {
      const size_t at = open.back();
      open.pop_back();
      for (const size_t next : nodes_[at].depends_on) {
        if (reached.insert(next).second) open.push_back(next);
      }
    }
    return reached;
  }

  void break_cycles() {
    std::vector<std::set<size_t>> reached;
    reached.reserve(nodes_.size());
    for (size_t index = 0; index < nodes_.size(); ++index) reached.push_back(reached_from(index));
    for (size_t index = 0; index < nodes_.size(); ++index) {
      const std::set<size_t>& cycle = reached[index];
      // Each cycle that leads nowhere else, once.
      if (cycle.empty() || *cycle.begin() != index ||
          !std::ranges::all_of(cycle,
                               [&](size_t other) { return reached[other].contains(index); })) {
        continue;
      }
      int highest = 0;
      for (const size_t member : cycle) highest = std::max(highest, suspicion(nodes_[member]));
      for (const size_t member : cycle) {
        WaitNode& node = nodes_[member];
        if (suspicion(node) == highest)
          node.cause = highest == 0 ? cause::kCircularWait : cause_of(node);
      }
    }
  }

  /// Any store may be the one that a flag waits for.
  void excuse_flags() {
    const auto is_flag = [](const WaitNode& node) { return node.wait.kind == Kind::kFlag; };
    if (std::ranges::none_of(
            nodes_, [&](const WaitNode& node) { return node.is_root() && !is_flag(node); }))
      return;
    for (WaitNode& node : nodes_) {
      if (is_flag(node)) node.cause = cause::kBehindAnother;
    }
  }

  const Geometry& geometry_;
  const KernelCode& code_;
  Paths& paths_;
  std::vector<WaitNode> nodes_;
  std::set<uint32_t> have_arrived_;
};

}  // namespace

std::vector<WaitNode> build_wait_graph(const std::vector<const CtaState*>& cluster,
                                       const Geometry& geometry, const KernelCode& code,
                                       Paths& paths) {
  return Builder(geometry, code, paths).build(cluster);
}

}  // namespace warplens::analysis::hang
