#include "rewrite/slowing.h"

#include <fmt/core.h>

#include "sass/semantics.h"

namespace warplens::rewrite {
namespace {

using sass::AsyncUnit;
using sass::Instruction;
using Step = sass::WarpgroupStep::Kind;

/// Each adds a probe to every wgmma of the kernel.
constexpr size_t kMostPostponed = 4;

}  // namespace

Status Slowing::slow(const Instruction& instruction, uint32_t ns, InstructionDelay& delay) {
  const Status planned = plan(instruction, ns, delay);
  if (planned.ok()) return {};
  return Error{fmt::format("`{}` cannot be slowed: {}", instruction.text, planned.error().what)};
}

Status Slowing::plan(const Instruction& instruction, uint32_t ns, InstructionDelay& delay) {
  if (records_) return Error{"that does not work beside a mode that records"};
  const AsyncUnit unit = sass::async_unit(instruction);
  if (unit == AsyncUnit::kNone) return Error{"it is no cp.async, TMA or wgmma instruction"};
  if (unit != AsyncUnit::kWarpgroupMma) {
    WL_ASSIGN(const sass::UniformReg quad, uniform_quad(unit));
    delay.ballast = {instruction.guard, unit, ns, quad};
    return {};
  }
  const auto descriptors = sass::postponable_descriptors(instruction);
  if (!descriptors) return Error{"only a plain wgmma that closes its group can be postponed"};
  if (postponed_.size() == kMostPostponed) {
    return Error{fmt::format("a kernel can postpone at most {}", kMostPostponed)};
  }
  const auto is_unknown = [](const Instruction& other) {
    return sass::warpgroup_step(other).kind == Step::kUnknown;
  };
  if (code_.any_instruction(is_unknown)) return Error{"the kernel waits for it in an unknown way"};
  WL_TRY(stack_settles_at());
  postponed_.push_back(
      {static_cast<uint32_t>(postponed_.size() + 1), instruction.word, *descriptors});
  delay.postpones = postponed_.back();
  return {};
}

/// The ballast of a TMA operation borrows its registers. That of cp.async outlives its probe.
Result<sass::UniformReg> Slowing::uniform_quad(AsyncUnit unit) const {
  constexpr unsigned kQuad = 4;
  constexpr unsigned kOnEveryGpu = 63;
  if (unit == AsyncUnit::kCopy && code_.any_instruction(sass::calls_separate_code)) {
    return Error{"the kernel calls code that may need any uniform register"};
  }
  sass::RegisterSet taken;
  for (const FunctionCode& function : code_.functions) {
    for (const Instruction& instruction : function.instructions) {
      const sass::Opcode* opcode = instruction.opcode;
      const bool is_done_when_drained = opcode != nullptr && opcode->group == sass::Group::kOther;
      if (unit == AsyncUnit::kTma && is_done_when_drained) continue;
      // A wide operand lies within one quad.
      for (const sass::UniformReg reg : sass::named_registers(instruction, arch_).uniform) {
        taken.set(number(reg) / kQuad);
      }
    }
  }
  for (unsigned quad = kOnEveryGpu / kQuad; quad-- > 1;) {
    if (!taken.test(quad)) return sass::UniformReg(quad * kQuad);
  }
  return Error{"the kernel has no uniform registers to spare"};
}

/// What is postponed lies in the stash, which moves with the stack pointer.
Result<uint32_t> Slowing::stack_settles_at() const {
  if (code_.functions.size() > 1 || code_.any_instruction(sass::calls_separate_code)) {
    return Error{"the kernel calls separate functions, such as printf"};
  }
  uint32_t settled = 0;
  bool is_prologue = true;
  for (const Instruction& instruction : code_.kernel().instructions) {
    const bool jumps = instruction.opcode == nullptr || instruction.opcode->jumps;
    is_prologue = is_prologue && !jumps && sass::warpgroup_step(instruction).kind == Step::kNone;
    if (!scratch_.borrowed || instruction.operands.empty() ||
        instruction.operands[0] != sass::Operand(sass::kStackPointer)) {
      continue;
    }
    if (!is_prologue) return Error{"the kernel moves its stack pointer"};
    settled = static_cast<uint32_t>(sass::index_of(instruction.pc));
  }
  return settled;
}

void Slowing::complete(std::map<uint32_t, InstructionDelay>& by_opcode_id) const {
  if (postponed_.empty()) return;
  by_opcode_id[*stack_settles_at()].clears_postponed = true;
  for (const Instruction& instruction : code_.kernel().instructions) {
    const sass::WarpgroupStep step = sass::warpgroup_step(instruction);
    if (step.kind == Step::kNone) continue;
    InstructionDelay& delay = by_opcode_id[static_cast<uint32_t>(sass::index_of(instruction.pc))];
    if (step.kind == Step::kWait && step.pending_groups > 0) {
      delay.shorter_wait = step.pending_groups - 1;
    } else {
      delay.catches_up = postponed_;
    }
  }
}

}  // namespace warplens::rewrite
