// What the code around an instruction adds to its meaning.
#include <algorithm>

#include "sass/ordering.h"
#include "sass/relocate.h"
#include "sass/spin_loop.h"

namespace warplens::sass {
namespace {

constexpr size_t kNearby = 32;
constexpr uint32_t kWidestSignalBytes = 8;

struct Function {
  std::span<const Instruction> code;
  std::span<Ordering> orderings;
  uint32_t first_index = 0;

  /// The next instruction nearby that has a role.
  Ordering* after(size_t index) const {
    for (size_t i = index + 1; i < code.size() && i <= index + kNearby; ++i) {
      if (orderings[i].role != Role::kNone) return &orderings[i];
    }
    return nullptr;
  }
};

/// A bit for each scoreboard that counts cp.async or bulk groups.
uint64_t group_counters(const std::vector<Function>& functions) {
  uint64_t counters = 0;
  for (const Function& function : functions) {
    for (size_t i = 0; i < function.code.size(); ++i) {
      const Role role = function.orderings[i].role;
      if (role != Role::kCommitCopies && role != Role::kCommitBulk) continue;
      for (const Field field : {kWriteScoreboard, kReadScoreboard})
        counters |= uint64_t{1} << function.code[i].word.get(field);
    }
  }
  return counters & kAllScoreboards;
}

/// DEPBAR also waits for ordinary loads. ptxas counts groups in scoreboard 0 and waits only by
/// DEPBAR, while hand-scheduled code takes another and waits by any instruction's control bits.
void find_group_waits(const Function& function, uint64_t counters) {
  for (size_t i = 0; i < function.code.size(); ++i) {
    const Instruction& instruction = function.code[i];
    Ordering& ordering = function.orderings[i];
    if (ordering.role == Role::kWaitGroups) {
      const size_t name = instruction.text.find(" SB");
      const auto scoreboard = name == std::string::npos ? 0U : instruction.text[name + 3] & 7U;
      if ((counters >> scoreboard & 1) == 0) ordering = {};
    }
    ordering.drains_groups = (instruction.word.get(kWaitMask) & counters & ~uint64_t{1}) != 0;
    if (ordering.drains_groups && ordering.role == Role::kNone) ordering.role = Role::kWaitGroups;
  }
}

void pair_fences(const Function& function) {
  for (size_t i = function.code.size(); i-- > 0;) {
    Ordering& fence = function.orderings[i];
    if (fence.role != Role::kFence) continue;
    Ordering* next = function.after(i);
    if (next == nullptr) continue;
    // The proxy fence for all memory is this pair.
    if (next->role == Role::kProxyFence && fence.scope == Scope::kGpu) next->fences_global = true;
    fence.serves_other = next->role == Role::kProxyFence || next->role == Role::kClusterArrive ||
                         next->role == Role::kMbarrierArrive || next->serves_other;
  }
}

/// A loop's first try often stands before it.
void mark_first_tries(const Function& function, size_t poll) {
  const Ordering& repeated = function.orderings[poll];
  for (size_t i = poll - std::min(poll, kNearby); i < poll; ++i) {
    Ordering& earlier = function.orderings[i];
    if (earlier.role == Role::kLoad && function.code[i].name == function.code[poll].name &&
        earlier.access.operands[0].address == repeated.access.operands[0].address) {
      earlier.purpose = Purpose::kPoll;
    }
  }
}

Purpose purpose_by_sequel(const Function& function, size_t load, bool has_release) {
  const Ordering* next = function.after(load);
  if (next == nullptr) return Purpose::kData;
  const Ordering& ordering = function.orderings[load];
  const bool is_shared = ordering.access.space == Space::kShared;
  if (next->role == Role::kAtomic && is_shared == (next->access.space == Space::kShared)) {
    const Instruction& atomic = function.code[next - function.orderings.data()];
    if (atomic.has_modifier("CAS") || atomic.has_modifier("CAST")) return Purpose::kGuess;
  }
  const bool acquires = next->role == Role::kAcquire || next->role == Role::kWarpSync ||
                        (next->role == Role::kFence && !next->serves_other);
  return is_shared && has_release && acquires ? Purpose::kMayAcquire : Purpose::kData;
}

void find_purposes(const Function& function, bool has_release) {
  for (size_t i = 0; i < function.code.size(); ++i) {
    Ordering& load = function.orderings[i];
    if (load.role == Role::kAtomic && load.result != kRZ &&
        find_spin_loop(function.code, function.orderings, i))
      load.purpose = Purpose::kPoll;
    if (load.role != Role::kLoad || load.matrices != 0 || load.access.bytes > kWidestSignalBytes)
      continue;
    load.purpose = purpose_by_sequel(function, i, has_release);
    if (load.access.space != Space::kShared && load.scope == Scope::kWeak) continue;
    const auto loop = find_spin_loop(function.code, function.orderings, i);
    if (!loop) continue;
    load.purpose = Purpose::kPoll;
    mark_first_tries(function, i);
    for (size_t part = i; loop->can_record_at_exit && part < loop->branch; ++part) {
      if (function.orderings[part].role != Role::kNone)
        function.orderings[part].recorded_at = function.first_index + loop->branch;
    }
  }
}

bool may_signal(const Ordering& ordering) {
  if (ordering.access.bytes > kWidestSignalBytes || ordering.matrices != 0) return false;
  switch (ordering.role) {
    case Role::kAtomic: return ordering.atomic != AtomicOp::kOther;
    case Role::kStore: return ordering.scope != Scope::kWeak;
    case Role::kLoad:
      return ordering.scope != Scope::kWeak || ordering.purpose == Purpose::kPoll ||
             ordering.purpose == Purpose::kMayAcquire;
    default: return false;
  }
}

/// Of a run of shuffles or NOPs that every lane executes together, the first says it all.
void drop_repeats(const Function& function) {
  std::vector<bool> is_target(function.code.size());
  for (const Instruction& instruction : function.code) {
    const bool is_indirect =
        instruction.name.starts_with("BRX") || instruction.name.starts_with("JM");
    if (is_indirect) return;
    const auto target = branch_target(instruction);
    if (target && index_of(*target) < is_target.size()) is_target[index_of(*target)] = true;
  }
  Role previous = Role::kNone;
  for (size_t i = 0; i < function.code.size(); ++i) {
    const Instruction& instruction = function.code[i];
    Ordering& ordering = function.orderings[i];
    const bool regroups = instruction.opcode == nullptr || instruction.opcode->jumps ||
                          instruction.name == "BSYNC" || closes_collective(instruction);
    if (is_target[i] || regroups) previous = Role::kNone;
    if (ordering.role == Role::kNone) continue;
    const bool repeats = (ordering.role == Role::kShuffle && previous == Role::kShuffle) ||
                         ((ordering.role == Role::kShuffle || ordering.role == Role::kWarpSync) &&
                          previous == Role::kWarpSync);
    if (repeats && !ordering.drains_groups) {
      ordering = {};
    } else {
      previous = instruction.guard.always() && !ordering.recorded_at ? ordering.role : Role::kNone;
    }
  }
}

/// BSSY names the instruction after its BSYNC.
void find_reconvergence(const Function& function) {
  for (size_t start = 0; start < function.code.size(); ++start) {
    if (function.code[start].name != "BSSY") continue;
    const auto target = function.code[start].all<Immediate>();
    const size_t end = target.empty() ? 0 : index_of(CodeOffset(target.back().value)) - 1;
    if (end <= start || end >= function.code.size() || function.code[end].name != "BSYNC") continue;
    for (size_t i = start; i < end && function.orderings[end].role == Role::kNone; ++i) {
      const Ordering& inside = function.orderings[i];
      if (inside.role == Role::kMbarrierWait || inside.reads_signal() ||
          inside.role == Role::kBarrier || function.code[i].name == "CALL") {
        function.orderings[end].role = Role::kReconverge;
      }
    }
  }
}

void find_grid_barrier(const Function& function) {
  for (size_t i = 0; i < function.code.size(); ++i) {
    const std::string_view name = function.code[i].name;
    if (name != "CALL" && name != "RET") continue;
    function.orderings[i].role = name == "CALL" ? Role::kGridArrive : Role::kGridWait;
    function.orderings[i].may_signal = true;
  }
}

}  // namespace

KernelOrdering ordering_of(std::span<const std::span<const Instruction>> functions,
                           const Arch& arch, std::span<const std::string_view> names) {
  KernelOrdering kernel;
  std::vector<Ordering>& all = kernel.instructions;
  for (const auto code : functions) {
    for (const Instruction& instruction : code) all.push_back(ordering_of(instruction, arch));
  }
  std::vector<Function> parts;
  uint32_t first = 0;
  for (const auto code : functions) {
    parts.push_back({code, std::span(all).subspan(first, code.size()), first});
    first += static_cast<uint32_t>(code.size());
  }
  const auto any = [&](auto test) { return std::ranges::any_of(all, test); };

  const uint64_t counters = group_counters(parts);
  if (!any([](const Ordering& at) { return at.role == Role::kWarpgroupWait; })) {
    std::ranges::replace_if(
        all, [](const Ordering& at) { return at.role == Role::kWarpgroupArrive; }, Ordering{});
  }
  for (const Function& part : parts) find_group_waits(part, counters);
  for (const Function& part : parts) pair_fences(part);
  const bool has_release =
      any([](const Ordering& at) { return at.role == Role::kFence && !at.serves_other; });
  for (const Function& part : parts) find_purposes(part, has_release);
  for (const Function& part : parts) drop_repeats(part);

  // With neither a fence nor a wait, atomics are only counters, which are cheaper to follow.
  if (any([](const Ordering& at) {
        return at.role == Role::kFence || at.role == Role::kAcquire || at.purpose == Purpose::kPoll;
      })) {
    for (Ordering& ordering : all) ordering.may_signal = may_signal(ordering);
  }
  for (const Function& part : parts) find_reconvergence(part);
  if (!all.empty() && all.front().role == Role::kNone) all.front().role = Role::kStart;
  kernel.orders_clusters =
      any([](const Ordering& at) { return at.role == Role::kFence && at.scope == Scope::kGpu; }) &&
      any([](const Ordering& at) {
        return at.reads_signal() && at.access.space != Space::kShared;
      });
  for (size_t i = 0; i < std::min(names.size(), parts.size()); ++i) {
    if (names[i] != kGridSynchronize) continue;
    find_grid_barrier(parts[i]);
    kernel.orders_clusters = true;
  }
  return kernel;
}

}  // namespace warplens::sass
