#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sass/opcodes.h"
#include "sass/operand.h"
#include "sass/word.h"
#include "support/bytes.h"
#include "support/result.h"

namespace warplens::sass {

struct Instruction {
  CodeOffset pc{};
  Word word;
  std::string text;  ///< As printed, from the guard to the semicolon.
  Predicate guard;
  std::string name;  ///< `LDG` of `LDG.E.64`.
  std::vector<std::string> modifiers;
  std::vector<Operand> operands;
  const Opcode* opcode = nullptr;  ///< Null when unknown.

  bool has_modifier(std::string_view modifier) const;

  /// The operands of one kind, left to right.
  template <typename Kind>
  std::vector<Kind> all() const {
    std::vector<Kind> found;
    for (const Operand& operand : operands) {
      if (const auto* match = std::get_if<Kind>(&operand)) found.push_back(*match);
    }
    return found;
  }
};

/// Parses one instruction's text. Any text parses; what is not understood stays unknown.
Instruction parse_instruction(std::string_view text, const Arch& arch);

/// Joins raw code with nvdisasm's listing of it, which must have a line for every instruction.
Result<std::vector<Instruction>> parse_listing(std::string_view listing, ByteView code,
                                               const Arch& arch);

}  // namespace warplens::sass
