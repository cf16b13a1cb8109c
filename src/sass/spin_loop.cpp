#include "sass/spin_loop.h"

#include <algorithm>

#include "sass/flow.h"
#include "sass/relocate.h"

namespace warplens::sass {
namespace {

/// What says where an access goes, and what an atomic does there.
Values inputs_of(const Ordering& ordering) {
  Values inputs = values_in(ordering.value) | values_in(ordering.compare);
  for (const MemoryOperand& operand : ordering.access.operands) {
    if (operand.address.base)
      inputs |= values_in(*operand.address.base, operand.has_wide_base() ? 2 : 1);
    if (operand.address.uniform)
      inputs |= values_in(*operand.address.uniform, operand.wide ? 2 : 1);
  }
  return inputs;
}

bool is_fence(Role role) {
  return role == Role::kFence || role == Role::kAcquire || role == Role::kWarpSync;
}

bool only_waits(const Ordering& ordering) {
  return ordering.role == Role::kNone || ordering.role == Role::kStart ||
         ordering.role == Role::kLoad || ordering.role == Role::kShuffle ||
         ordering.role == Role::kExit || ordering.role == Role::kWarpMeeting ||
         is_fence(ordering.role);
}

/// The compiler may compute an address inside the loop, from values that never change.
bool keeps_its_address(std::span<const Instruction> body, size_t load, const Values& address) {
  Values varying;
  for (const Instruction& instruction : body) varying |= flow_of(instruction).written;
  for (const Instruction& instruction : body.first(load)) {
    const Flow flow = flow_of(instruction);
    const bool is_settled = instruction.guard.always() && (flow.read & varying).none() &&
                            !memory_access(instruction) && instruction.all<Predicate>().empty();
    varying = is_settled ? varying & ~flow.written : varying | flow.written;
  }
  return (varying & address).none();
}

/// A load that `asm volatile` pins inside a counted loop is no poll.
bool decides_a_jump(std::span<const Instruction> body, size_t load) {
  Values derived = flow_of(body[load]).written;
  for (size_t step = 1; step < body.size(); ++step) {
    const Instruction& instruction = body[(load + step) % body.size()];
    const Flow flow = flow_of(instruction);
    if ((flow.read & derived).any()) {
      if (instruction.opcode != nullptr && instruction.opcode->jumps) return true;
      derived |= flow.written;
    } else if (instruction.guard.always()) {
      derived &= ~flow.written;
    }
  }
  return false;
}

bool can_record_at_exit(std::span<const Instruction> code, std::span<const Ordering> orderings,
                        size_t load, const SpinLoop& loop) {
  const Predicate repeats = code[loop.branch].guard;
  const Values address = inputs_of(orderings[load]);
  const Values value = flow_of(code[load]).written;
  if (repeats.is_constant() || code[loop.branch].operands.size() != 1 || (address & value).any())
    return false;
  for (size_t i = loop.head; i < loop.branch; ++i) {
    const Role role = orderings[i].role;
    if (code[i].opcode == nullptr || code[i].opcode->jumps) return false;
    if (role != Role::kNone && !code[i].guard.always()) return false;
    if (i != load && role != Role::kNone && (i < load || !is_fence(role))) return false;
    if (i > load && (flow_of(code[i]).written & (address | value)).any()) return false;
  }
  // A jump into the loop past the load would reach the branch with other values.
  return std::ranges::none_of(code, [&](const Instruction& instruction) {
    const auto target = branch_target(instruction);
    return target && index_of(*target) > load && index_of(*target) <= loop.branch;
  });
}

}  // namespace

std::optional<SpinLoop> find_spin_loop(std::span<const Instruction> code,
                                       std::span<const Ordering> orderings, size_t load) {
  for (size_t end = load; end < code.size() && end < load + kLongestSpinLoop; ++end) {
    if (end != load && !only_waits(orderings[end])) break;
    const auto target = branch_target(code[end]);
    if (!target || index_of(*target) > load) continue;
    SpinLoop loop{index_of(*target), end};
    const size_t size = end - loop.head + 1;
    if (size > kLongestSpinLoop ||
        !std::ranges::all_of(orderings.subspan(loop.head, load - loop.head), only_waits) ||
        !decides_a_jump(code.subspan(loop.head, size), load - loop.head) ||
        !keeps_its_address(code.subspan(loop.head, size), load - loop.head,
                           inputs_of(orderings[load]))) {
      break;
    }
    loop.can_record_at_exit =
        orderings[load].role == Role::kLoad && can_record_at_exit(code, orderings, load, loop);
    return loop;
  }
  return std::nullopt;
}

}  // namespace warplens::sass
