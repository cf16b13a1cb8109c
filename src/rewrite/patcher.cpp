#include "rewrite/patcher.h"

#include <fmt/core.h>

#include "rewrite/delay_probes.h"
#include "rewrite/probes.h"
#include "sass/relocate.h"

namespace warplens::rewrite {
namespace {

using sass::CodeOffset;
using sass::Instruction;

// The instruction fetch runs ahead of the last instruction, and sections are 128-byte aligned.
constexpr size_t kPrefetchedInstructions = 16;
constexpr size_t kInstructionsPerLine = 8;

/// Instructions that move as one: a single one, or a whole collective sequence.
struct Unit {
  std::span<const Instruction> instructions;
  std::span<const InstructionProbes> probes;

  CodeOffset start() const { return instructions.front().pc; }
  CodeOffset end() const { return sass::offset_of(sass::index_of(start()) + instructions.size()); }
};

Error unpatchable(const Instruction& instruction, std::string_view why) {
  return {fmt::format("`{}` at {:#x} {}", instruction.text, sass::bytes_of(instruction.pc), why)};
}

Result<Unit> unit_at(std::span<const Instruction> instructions,
                     std::span<const InstructionProbes> probes) {
  const Instruction& first = instructions.front();
  if (!sass::opens_collective(first)) return Unit{instructions.first(1), probes.first(1)};

  const auto last = std::ranges::find_if(instructions, sass::closes_collective);
  if (last == instructions.end()) return unpatchable(first, "has no end");
  const size_t count = last - instructions.begin() + 1;
  const Unit unit{instructions.first(count), probes.first(count)};
  // The sequence moves unchanged, so its target has to move with it.
  if (first.operands.empty() ||
      first.operands.back() != sass::Operand(sass::Immediate{bytes_of(unit.end())})) {
    return unpatchable(first, "does not continue where it ends");
  }
  return unit;
}

class Patcher {
 public:
  Patcher(const FunctionCode& function, const ProbeContext& context, const sass::Arch& arch)
      : is_kernel_(function.function.is_kernel),
        context_(context),
        out_(arch, code_, context.spared_scoreboards) {
    for (const Instruction& instruction : function.instructions) {
      code_.push_back(sass::make_observable(instruction, arch));
    }
  }

  Status patch(const Unit& unit) {
    const bool is_entry = is_kernel_ && unit.start() == CodeOffset{0};
    const bool aligns_stack = context_.scratch.borrowed &&
                              std::ranges::any_of(unit.instructions, sass::computes_stack_pointer);
    const bool is_probed = !std::ranges::all_of(unit.probes, &InstructionProbes::empty);
    if (!is_entry && !aligns_stack && !is_probed) return {};
    WL_TRY(check_stash(unit));

    code_[sass::index_of(unit.start())] = out_.encoder().branch(unit.start(), out_.here()).word;
    if (is_entry) emit_entry(out_, context_);
    if (is_entry && context_.visit_counters > 0) emit_visit_reset(out_, context_);
    for (const InstructionProbes& probes : unit.probes) {
      emit_delay_before(out_, context_, probes.delay);
      if (probes.before) emit_record(out_, context_, *probes.before);
      if (probes.before_leaving) emit_record(out_, context_, *probes.before_leaving);
      if (probes.before_repeating) emit_record(out_, context_, *probes.before_repeating);
      if (const Capture* stash = probes.stash()) emit_stash(out_, context_, *stash);
    }
    if (!unit.probes.front().delay.postpones) {
      for (const Instruction& instruction : unit.instructions) move(instruction);
    }
    if (aligns_stack) emit_stack_alignment(out_);
    for (const InstructionProbes& probes : unit.probes) {
      if (probes.after) emit_record(out_, context_, *probes.after);
      if (probes.after_success) emit_record(out_, context_, *probes.after_success);
      if (probes.after_failure) emit_record(out_, context_, *probes.after_failure);
      emit_delay_after(out_, context_, probes.delay);
    }
    out_.jump(unit.end());
    return {};
  }

  PatchedCode finish() {
    code_.resize(align_up(code_.size() + kPrefetchedInstructions, kInstructionsPerLine),
                 sass::Encoder::nop(0).word);
    code_.back() = rewritten_mark();
    const auto* bytes = reinterpret_cast<const uint8_t*>(code_.data());
    return {Bytes(bytes, bytes + code_.size() * sass::kInstructionBytes), std::move(moves_)};
  }

 private:
  /// There is one stash, and it lies under the stack pointer.
  Status check_stash(const Unit& unit) const {
    size_t users = 0;
    for (size_t i = 0; i < unit.probes.size(); ++i) {
      if (unit.probes[i].stash() == nullptr) continue;
      const bool moves_stack =
          context_.scratch.borrowed &&
          sass::loaded_registers(unit.instructions[i]).test(number(sass::kStackPointer));
      if (++users > 1 || moves_stack) {
        return unpatchable(unit.instructions[i], "overwrites an address that cannot be kept");
      }
    }
    return {};
  }

  void move(const Instruction& instruction) {
    const CodeOffset to = out_.here();
    const sass::Moved moved = sass::move_instruction(instruction, to, out_.arch());
    out_.emit_verbatim(moved.word);
    moves_[bytes_of(instruction.pc)] = bytes_of(to);
    if (moved.needs_pc_correction) {
      emit_pc_correction(out_, context_, instruction.guard, instruction.all<sass::Reg>().at(0),
                         static_cast<int32_t>(bytes_of(instruction.pc) - bytes_of(to)));
    }
  }

  bool is_kernel_;
  const ProbeContext& context_;
  std::vector<sass::Word> code_;
  Assembler out_;
  cubin::Moves moves_;
};

/// The entry probe treats every register as free, so it must run once and first.
Status check_entry(const FunctionCode& kernel) {
  const Instruction& first = kernel.instructions.front();
  if (!sass::is_movable(first, kernel.bytes()))
    return unpatchable(first, "is unknown and cannot be moved");
  for (const Instruction& instruction : kernel.instructions) {
    if (sass::branch_target(instruction) == CodeOffset{0}) {
      return unpatchable(instruction, "returns to the kernel's first instruction");
    }
  }
  return {};
}

}  // namespace

Result<PatchedCode> patch_function(const FunctionCode& function,
                                   std::span<const InstructionProbes> probes,
                                   const ProbeContext& context, const sass::Arch& arch) {
  if (function.function.is_kernel) WL_TRY(check_entry(function));
  Patcher patcher(function, context, arch);
  for (size_t next = 0; next < function.instructions.size();) {
    WL_ASSIGN(const Unit unit,
              unit_at(std::span(function.instructions).subspan(next), probes.subspan(next)));
    WL_TRY(patcher.patch(unit));
    next += unit.instructions.size();
  }
  return patcher.finish();
}

}  // namespace warplens::rewrite
