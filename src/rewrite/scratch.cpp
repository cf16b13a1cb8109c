#include "rewrite/scratch.h"

#include <bit>

#include "sass/asynchrony.h"
#include "sass/relocate.h"
#include "sass/semantics.h"

namespace warplens::rewrite {
namespace {

constexpr uint32_t kReservedRegisters = 2;   // The top two of every allocation are the hardware's.
constexpr uint32_t kFreeRegisterCount = 32;  // An SM holds all its warps at up to this many.
constexpr uint32_t kFewestRegisters = 24;    // USETMAXREG cannot go lower.
constexpr uint32_t kMaxRegisterCount = 255;

Scratch above(uint32_t registers) {
  const auto first = static_cast<uint32_t>(align_up(registers, 4));
  return {.quad = sass::Reg(first),
          .second_quad = sass::Reg(first + 4),
          .register_count = first + 8 + Scratch::kStashWords + kReservedRegisters};
}

Result<Scratch> borrow(const KernelCode& code, uint32_t registers) {
  sass::RegisterSet held;
  for (const FunctionCode& function : code.functions) {
    for (const sass::Instruction& instruction : function.instructions) {
      held |= sass::held_registers(instruction);
    }
  }
  std::vector<sass::Reg> quads;
  for (uint32_t first = 4; first + 4 + kReservedRegisters <= kFewestRegisters; first += 4) {
    if ((held & sass::register_range(sass::Reg(first), 4)).none())
      quads.push_back(sass::Reg(first));
  }
  if (quads.size() < 2)
    return Error{"asynchronous matrix instructions hold the registers that probes need"};
  return Scratch{.quad = quads[0],
                 .second_quad = quads[1],
                 .borrowed = true,
                 .register_count = std::max(registers, number(quads[1]) + 4 + kReservedRegisters)};
}

}  // namespace

Result<Scratch> choose_scratch(const KernelCode& code, const cubin::Resources& resources,
                               const sass::Arch& arch) {
  if (resources.registers == 0)
    return Error{"the kernel states no register count", "link the cubin first"};
  const Scratch fresh = above(resources.registers);
  // Another kernel, with a count of its own, may come to call a separate function.
  const bool may_grow =
      code.functions.size() == 1 && !code.any_instruction(sass::changes_register_count);
  if (may_grow && fresh.register_count <= kFreeRegisterCount) return fresh;

  const bool has_stack = std::ranges::any_of(
      code.kernel().instructions,
      [&](const auto& instruction) { return sass::loads_stack_pointer(instruction, arch); });
  if (has_stack) return borrow(code, resources.registers);
  // Hand-written kernels have no stack. Whether a block still fits is known only at the launch.
  if (may_grow && fresh.register_count <= kMaxRegisterCount) return fresh;
  return Error{"the kernel has neither a stack pointer nor registers to spare"};
}

unsigned scoreboards_of_groups(const KernelCode& code, const sass::Arch& arch) {
  unsigned groups = 0;
  unsigned others = 0;
  for (const FunctionCode& function : code.functions) {
    for (const sass::Instruction& instruction : function.instructions) {
      (sass::commits_copies(instruction, arch) ? groups : others) |=
          sass::raised_scoreboards(sass::make_observable(instruction, arch));
    }
  }
  const unsigned spared = groups & ~others;
  return std::popcount(sass::kAllScoreboards & ~spared) >= 2 ? spared : 0;
}

}  // namespace warplens::rewrite
