// Makes the program's own instructions safe to stand next to probes, and to move.
#pragma once

#include "sass/instruction.h"

namespace warplens::sass {

/// The instruction with no operand reuse, which does not survive a branch, and with a scoreboard
/// on whatever it does late. The compiler omits one when a later instruction's covers it or the
/// result is never used; a probe that borrows those registers has to be able to wait.
Word make_observable(const Instruction& instruction, const Arch& arch);

/// False for an unknown opcode with an operand that may be a code address.
bool is_movable(const Instruction& instruction, uint32_t function_bytes);

/// Where a direct branch goes.
std::optional<CodeOffset> branch_target(const Instruction& instruction);

struct Moved {
  Word word;
  /// The instruction yields its own address and has no field that could correct it, so the caller
  /// must add the distance back to the original place to its 64-bit result.
  bool needs_pc_correction = false;
};

/// Re-encodes the instruction so that at `to` it does what it did in its own place.
Moved move_instruction(const Instruction& instruction, CodeOffset to, const Arch& arch);

/// Adds `bytes` to the target of a BRA, BRX, CALL or RET.
void shift_branch(Word& word, int64_t bytes, const Arch& arch);

}  // namespace warplens::sass
