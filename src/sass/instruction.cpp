#include "sass/instruction.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <optional>

namespace warplens::sass {
namespace {

/// Not by find_first_of, which calls memchr for every character.
template <char... kSeparators>
std::vector<std::string_view> split(std::string_view text) {
  constexpr size_t kUsualParts = 8;
  const auto is_separator = [](char c) { return ((c == kSeparators) || ...); };
  std::vector<std::string_view> parts;
  parts.reserve(kUsualParts);
  for (auto start = std::ranges::find_if_not(text, is_separator); start != text.end();) {
    const auto end = std::find_if(start, text.end(), is_separator);
    parts.emplace_back(start, end);
    start = std::find_if_not(end, text.end(), is_separator);
  }
  return parts;
}

struct ListingLine {
  uint64_t pc;
  std::string_view text;
};

/// An instruction's line looks like `/*0010*/   @P0 EXIT ;`.
std::optional<ListingLine> parse_line(std::string_view line) {
  const size_t open = line.find_first_not_of(" \t");
  if (open == std::string_view::npos || line.substr(open, 2) != "/*") return std::nullopt;
  uint64_t pc = 0;
  const auto parsed = std::from_chars(line.data() + open + 2, line.data() + line.size(), pc, 16);
  line.remove_prefix(parsed.ptr - line.data());
  if (parsed.ec != std::errc{} || !line.starts_with("*/")) return std::nullopt;
  const size_t end = line.find(';');
  if (end == std::string_view::npos) return std::nullopt;
  const size_t start = line.find_first_not_of(" \t", 2);
  return ListingLine{pc, line.substr(start, end + 1 - start)};
}

}  // namespace

bool Instruction::has_modifier(std::string_view modifier) const {
  return std::ranges::find(modifiers, modifier) != modifiers.end();
}

Instruction parse_instruction(std::string_view text, const Arch& arch) {
  Instruction instruction{.text = std::string(text)};
  // Some forms print a constant as `c[0x0] [0x10]`.
  std::string compact(text);
  for (size_t at = 0; (at = compact.find("] [", at)) != std::string::npos;) compact.erase(++at, 1);

  const std::vector<std::string_view> tokens = split<' ', '\t', ',', ';'>(compact);
  auto token = tokens.begin();
  if (token != tokens.end() && token->starts_with('@')) {
    const Operand guard = parse_operand(token++->substr(1), arch);
    if (!std::holds_alternative<Predicate>(guard)) return instruction;
    instruction.guard = std::get<Predicate>(guard);
  }
  if (token == tokens.end()) return instruction;

  const std::vector<std::string_view> mnemonic = split<'.'>(*token++);
  if (mnemonic.empty()) return instruction;
  instruction.name = mnemonic.front();
  instruction.modifiers.assign(mnemonic.begin() + 1, mnemonic.end());
  instruction.opcode = find_opcode(instruction.name);
  instruction.operands.reserve(static_cast<size_t>(tokens.end() - token));
  for (; token != tokens.end(); ++token)
    instruction.operands.push_back(parse_operand(*token, arch));
  return instruction;
}

Result<std::vector<Instruction>> parse_listing(std::string_view listing, ByteView code,
                                               const Arch& arch) {
  std::vector<Instruction> instructions;
  instructions.reserve(code.size() / kInstructionBytes);
  size_t pc = 0;
  for (const std::string_view line : split<'\n'>(listing)) {
    const auto parsed = parse_line(line);
    if (!parsed) continue;
    if (parsed->pc != pc || !contains(code, pc, kInstructionBytes)) break;
    Instruction& instruction = instructions.emplace_back(parse_instruction(parsed->text, arch));
    instruction.pc = CodeOffset(pc);
    instruction.word = load<Word>(code, pc);
    pc += kInstructionBytes;
  }
  if (pc != code.size()) {
    return Error{fmt::format("nvdisasm lists no instruction at {:#x}", pc),
                 "use an nvdisasm at least as new as the compiler (WARPLENS_NVDISASM)"};
  }
  return instructions;
}

}  // namespace warplens::sass
