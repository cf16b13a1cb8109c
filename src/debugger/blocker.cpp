#include "debugger/blocker.h"

#include <algorithm>

#include "sass/relocate.h"

namespace warplens::debugger {
namespace {

using analysis::KernelCode;
using sass::Role;
using Kind = Wait::Kind;

/// A warp goes on past a deferred barrier until an instruction needs it.
constexpr uint32_t kFarthestPastBarrier = 8;

struct Loop {
  uint32_t head = 0;
  uint32_t end = 0;
};

std::optional<Loop> innermost_loop(const KernelCode& code, const trace::KernelInfo& kernel,
                                   uint32_t stop) {
  for (uint32_t at = stop; at < code.instructions.size(); ++at) {
    const uint32_t pc = kernel.instructions[at].pc;
    if (kernel.instructions[at].function != kernel.instructions[stop].function) break;
    const auto target = sass::branch_target(code.instructions[at]);
    if (!target || sass::bytes_of(*target) > kernel.instructions[stop].pc) continue;
    return Loop{at - (pc - sass::bytes_of(*target)) / sass::kInstructionBytes, at + 1};
  }
  return std::nullopt;
}

bool is_poll(const sass::Ordering& ordering) {
  return ordering.role == Role::kMbarrierWait || ordering.purpose == sass::Purpose::kPoll;
}

bool is_idle(Role role) {
  return role == Role::kNone || role == Role::kLoad || role == Role::kFence ||
         role == Role::kAcquire || role == Role::kWarpSync || role == Role::kWarpMeeting ||
         role == Role::kShuffle || role == Role::kExit;
}

std::optional<Blocker> wait_loop(const KernelCode& code, const trace::KernelInfo& kernel,
                                 uint32_t stop) {
  const auto loop = innermost_loop(code, kernel, stop);
  if (!loop || loop->end - loop->head > sass::kLongestSpinLoop) return std::nullopt;
  std::optional<Blocker> blocker;
  for (uint32_t at = loop->head; at < loop->end; ++at) {
    const sass::Ordering& ordering = code.ordering.instructions[at];
    if (!is_poll(ordering)) {
      if (!is_idle(ordering.role)) return std::nullopt;
    } else if (!blocker) {
      const bool is_flag = ordering.role != Role::kMbarrierWait;
      blocker = {at, is_flag ? Kind::kFlag : Kind::kMbarrier, loop->head, loop->end};
    } else if (ordering.access.operands.front().address !=
               code.ordering.instructions[blocker->instruction].access.operands.front().address) {
      // It could leave by either, so neither alone blocks it.
      return std::nullopt;
    }
  }
  return blocker;
}

std::optional<Blocker> barrier_before(const KernelCode& code, uint32_t stop, uint32_t reach) {
  for (uint32_t at = stop; at-- > stop - std::min(stop, reach);) {
    const Role role = code.ordering.instructions[at].role;
    if (role == Role::kBarrier) return Blocker{at, Kind::kBarrier, at + 1, stop};
    if (role == Role::kClusterWait) return Blocker{at, Kind::kClusterBarrier, at + 1, stop};
    const sass::Instruction& instruction = code.instructions[at];
    if (role != Role::kNone || instruction.opcode == nullptr || instruction.opcode->jumps ||
        instruction.name == "NANOSLEEP")
      break;
  }
  return std::nullopt;
}

bool reconverges(const sass::Instruction& instruction) {
  return instruction.name == "WARPSYNC" || instruction.name == "BSYNC";
}

}  // namespace

std::optional<Blocker> find_blocker(const KernelCode& code, const trace::KernelInfo& kernel,
                                    uint32_t stop, bool is_divergent) {
  if (is_divergent && reconverges(code.instructions[stop]))
    return Blocker{stop, Kind::kWarpSync, stop, stop};
  if (const auto barrier = barrier_before(code, stop, 1)) return barrier;
  if (code.ordering.instructions[stop].role == Role::kClusterWait)
    return Blocker{stop, Kind::kClusterBarrier, stop, stop};
  if (const auto loop = wait_loop(code, kernel, stop)) return loop;
  if (is_divergent && stop > 0 && reconverges(code.instructions[stop - 1]))
    return Blocker{stop - 1, Kind::kWarpSync, stop, stop};
  return barrier_before(code, stop, kFarthestPastBarrier);
}

bool is_in_polling_loop(const KernelCode& code, const trace::KernelInfo& kernel, uint32_t stop) {
  const auto loop = innermost_loop(code, kernel, stop);
  if (!loop) return false;
  bool polls = false;
  for (uint32_t at = loop->head; at < loop->end; ++at) {
    const sass::Ordering& ordering = code.ordering.instructions[at];
    const bool watches =
        is_poll(ordering) || (ordering.role == Role::kLoad && ordering.scope != sass::Scope::kWeak);
    if (!watches && !is_idle(ordering.role) && ordering.role != Role::kBarrier) return false;
    polls |= watches;
  }
  return polls;
}

}  // namespace warplens::debugger
