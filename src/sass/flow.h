// Which registers an instruction reads and writes, closely enough to follow a value through a loop.
#pragma once

#include "sass/instruction.h"

namespace warplens::sass {

/// Per-lane and uniform registers, and the predicates of both.
using Values = std::bitset<2 * 256 + 2 * 8>;

Values values_in(const Operand& operand, unsigned words = 1);

struct Flow {
  Values read;  ///< With the guard and the registers of addresses.
  Values written;
};

Flow flow_of(const Instruction& instruction);

}  // namespace warplens::sass
