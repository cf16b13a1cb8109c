#include "sass/relocate.h"

#include <algorithm>

namespace warplens::sass {
namespace {

// Any scoreboard will do: sharing one only makes its other users wait longer.
constexpr unsigned kAddedScoreboard = 5;

// Offsets count 4-byte units, but LEPC's counts bytes.
constexpr Field kBranchOffset{34, 48};
constexpr Field kBranchOffsetLowByte{16, 8};
constexpr Field kBarrierOffset{34, 30};
constexpr Field kPcOffset{24, 58};

bool is_late(const Instruction& instruction, const Arch& arch) {
  if (instruction.opcode == nullptr || instruction.guard.never()) return false;
  switch (instruction.opcode->timing) {
    case Timing::kLate: return true;
    case Timing::kLateFp64: return arch.late_fp64;
    case Timing::kLateUniformMove: return arch.late_uniform_moves();
    case Timing::kFixed:
    case Timing::kWarpgroup: return false;
  }
  return false;
}

/// Results come first: predicates, then at most one register that counts.
bool has_result(const Instruction& instruction, const Arch& arch) {
  for (const Operand& operand : instruction.operands) {
    if (const auto* reg = std::get_if<Reg>(&operand)) return *reg != kRZ;
    if (const auto* reg = std::get_if<UniformReg>(&operand)) {
      return number(*reg) != arch.uniform_zero();
    }
    const auto* predicate = std::get_if<Predicate>(&operand);
    if (predicate == nullptr) return false;
    if (!predicate->is_constant()) return true;
  }
  return false;
}

bool names_lane_register(const Instruction& instruction) {
  return std::ranges::any_of(instruction.operands, [](const Operand& operand) {
    if (const auto* address = std::get_if<Address>(&operand)) {
      return address->base.value_or(kRZ) != kRZ;
    }
    return std::holds_alternative<Reg>(operand) && operand != Operand(kRZ);
  });
}

Placement placement_of(const Instruction& instruction) {
  const bool relative = instruction.opcode != nullptr && !instruction.has_modifier("ABS");
  return relative ? instruction.opcode->placement : Placement::kAnywhere;
}

}  // namespace

Word make_observable(const Instruction& instruction, const Arch& arch) {
  Word word = instruction.word;
  word.set(kReuse, 0);
  // A result arrives after the operands were read, so its scoreboard covers both.
  if (!is_late(instruction, arch) || word.get(kWriteScoreboard) != kNoScoreboard) return word;
  if (has_result(instruction, arch)) {
    word.set(kWriteScoreboard, kAddedScoreboard);
  } else if (names_lane_register(instruction) && word.get(kReadScoreboard) == kNoScoreboard) {
    word.set(kReadScoreboard, kAddedScoreboard);
  }
  return word;
}

bool is_movable(const Instruction& instruction, uint32_t function_bytes) {
  if (instruction.opcode != nullptr) return true;
  const int64_t limit = function_bytes;
  return std::ranges::none_of(instruction.all<Immediate>(), [&](Immediate immediate) {
    return immediate.value % kInstructionBytes == 0 && immediate.value >= -limit &&
           immediate.value <= limit;
  });
}

std::optional<CodeOffset> branch_target(const Instruction& instruction) {
  const std::vector<Immediate> immediates = instruction.all<Immediate>();
  if (instruction.name != "BRA" || immediates.empty()) return std::nullopt;
  return CodeOffset(immediates.back().value);
}

Moved move_instruction(const Instruction& instruction, CodeOffset to, const Arch& arch) {
  Word word = make_observable(instruction, arch);
  const int64_t back = int64_t{bytes_of(instruction.pc)} - bytes_of(to);
  switch (placement_of(instruction)) {
    case Placement::kAnywhere: break;
    case Placement::kBranchOffset: shift_branch(word, back, arch); break;
    case Placement::kBarrierOffset:
      word.set(kBarrierOffset, word.get(kBarrierOffset) + back / 4);
      break;
    case Placement::kReadsPc:
      if (instruction.all<Immediate>().empty()) return {word, true};
      word.set(kPcOffset, word.get(kPcOffset) + back);
      break;
  }
  return {word};
}

void shift_branch(Word& word, int64_t bytes, const Arch& arch) {
  if (arch.splits_branch_offsets()) {
    const uint64_t units =
        (word.get(kBranchOffset) << 8 | word.get(kBranchOffsetLowByte)) + bytes / 4;
    word.set(kBranchOffsetLowByte, units).set(kBranchOffset, units >> 8);
  } else {
    word.set(kBranchOffset, word.get(kBranchOffset) + bytes / 4);
  }
}

}  // namespace warplens::sass
