// What an mbarrier instruction is given or gives back. The mbarrier's own state cannot serve as its
// value, because a load of a live one reads zero.
#pragma once

#include <array>

#include "sass/instruction.h"

namespace warplens::sass {

struct MbarrierValue {
  static constexpr uint32_t kBytes = 8;

  bool is_result = false;
  /// Low word first. Each is a register, a lane's predicate, the number 1, or absent for zero.
  std::array<Operand, 2> words;
  bool is_wait = false;
};

MbarrierValue mbarrier_value(const Instruction& instruction, const Arch& arch);

}  // namespace warplens::sass
