// What an instruction reads, writes and addresses.
#pragma once

#include <optional>
#include <vector>

#include "sass/instruction.h"

namespace warplens::sass {

struct NamedRegisters {
  std::vector<Reg> lanes;
  std::vector<UniformReg> uniform;
};

/// The registers that the operands name, left to right, with the destination and with duplicates.
/// A memory instruction's data and address operands count with all their words, and TMA and MMA
/// operands with the uniform registers that they imply.
NamedRegisters named_registers(const Instruction& instruction, const Arch& arch);

/// One address operand of an instruction that lanes execute.
struct MemoryOperand {
  Address address;
  bool wide = false;  ///< A 64-bit address.
  bool is_load = false;
  /// The low bits in which a zero-filling copy's source counts the bytes that it leaves out.
  uint32_t fill_mask = 0;

  bool has_wide_base() const { return wide && !address.narrow_base; }
};

struct MemoryAccess {
  Access kind = Access::kNone;
  Space space = Space::kNone;
  uint32_t bytes = 0;  ///< Per lane.
  std::vector<MemoryOperand> operands;
  Reg data = kRZ;         ///< The first register of the value that was loaded, else stored.
  bool adds_one = false;  ///< An increment, which names no value.
  /// When false, a copy reads nothing and writes zeros.
  Predicate source_enabled;
};

/// Nothing for constants, and for memory that descriptors address.
std::optional<MemoryAccess> memory_access(const Instruction& instruction);

/// What a memory instruction overwrites, which a probe after it can no longer read.
RegisterSet loaded_registers(const Instruction& instruction);
/// May be true of an instruction that only reads it.
bool overwrites_guard(const Instruction& instruction);

/// What a warpgroup instruction may still be using long after it was issued.
RegisterSet held_registers(const Instruction& instruction);

bool loads_stack_pointer(const Instruction& instruction, const Arch& arch);
/// Whether it sets the stack pointer from a register, as alloca does.
bool computes_stack_pointer(const Instruction& instruction);
bool changes_register_count(const Instruction& instruction);
bool calls_through_pointer(const Instruction& instruction);
bool compares_integers(const Instruction& instruction);
bool copies_an_operand(const Instruction& instruction);

/// Lanes run the instructions from one to the other in lockstep, so nothing may come between.
bool opens_collective(const Instruction& instruction);
bool closes_collective(const Instruction& instruction);

}  // namespace warplens::sass
