// Stretches of code that the same lanes run from start to end. Every answer errs on the safe side,
// and an opcode that is not listed here ends a stretch.
#pragma once

#include <span>

#include "sass/flow.h"

namespace warplens::sass {

enum class Passage : uint8_t {
  kCertain,   ///< The same lanes go on to the next instruction, and wait for no one.
  kMayFault,  ///< So they do, unless its address is bad.
  kUncertain,
};

Passage passage_of(const Instruction& instruction);

/// At least what an instruction with a passage that is not kUncertain writes.
Values may_overwrite(const Instruction& instruction);

/// For each instruction of a function, whether it may be reached other than from the one before.
std::vector<bool> find_entries(std::span<const Instruction> function);

}  // namespace warplens::sass
