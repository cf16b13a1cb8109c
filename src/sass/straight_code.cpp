#include "sass/straight_code.h"

#include <algorithm>

#include "sass/semantics.h"

namespace warplens::sass {
namespace {

/// Their results are as wide as flow_of() says.
constexpr std::string_view kNarrow =
    "F2FP FADD FFMA FMNMX FMUL FSEL FSETP HADD2 HFMA2 HMUL2 I2FP IABS IADD3 IMAD IMNMX ISETP "
    "LEA LOP3 MOV MUFU PLOP3 PRMT S2R S2UR SEL SHF UIADD3 UIMAD UISETP ULEA ULOP3 UMOV UPLOP3 "
    "UPRMT USEL USHF VIADD VIMNMX";

constexpr std::string_view kOtherStraight =
    "BMSK BREV CS2R DADD DEPBAR DFMA DMUL DSETP F2F F2I FCHK FLO FRND FSET HMNMX2 HSET2 HSETP2 "
    "I2F IDP LDGDEPBAR MOVM NOP P2R POPC R2P R2UR REDUX SGXT SHFL UFLO UPOPC VIADDMNMX VOTE "
    "VOTEU";

/// Of a DMMA.
constexpr unsigned kWidestResult = 8;

bool is_in(std::string_view names, const Instruction& instruction) {
  const std::string_view name = instruction.name;
  for (size_t at = names.find(name); at != std::string_view::npos; at = names.find(name, at + 1)) {
    const size_t end = at + name.size();
    if ((at == 0 || names[at - 1] == ' ') && (end == names.size() || names[end] == ' '))
      return true;
  }
  return false;
}

Values as_values(const RegisterSet& registers) {
  Values values;
  for (uint8_t reg = 0; Reg{reg} != kRZ; ++reg) {
    if (registers.test(reg)) values |= values_in(Reg{reg});
  }
  return values;
}

bool is_narrow(const Instruction& instruction) {
  return is_in(kNarrow, instruction) &&
         std::ranges::none_of(instruction.modifiers, [](const std::string& modifier) {
           return modifier == "U64" || modifier == "S64";
         });
}

}  // namespace

Passage passage_of(const Instruction& instruction) {
  const Opcode* opcode = instruction.opcode;
  if (opcode == nullptr || opcode->access == Access::kMbarrier) return Passage::kUncertain;
  if (opcode->access != Access::kNone)
    return opcode->space == Space::kConstant ? Passage::kCertain : Passage::kMayFault;
  if (opcode->timing == Timing::kWarpgroup) return Passage::kMayFault;
  const bool is_product = opcode->group == Group::kMma && !instruction.name.starts_with("UTC");
  return is_product || is_in(kNarrow, instruction) || is_in(kOtherStraight, instruction)
             ? Passage::kCertain
             : Passage::kUncertain;
}

Values may_overwrite(const Instruction& instruction) {
  const Opcode& opcode = *instruction.opcode;
  Values values = flow_of(instruction).written;
  if (opcode.timing == Timing::kWarpgroup) values |= as_values(held_registers(instruction));
  if (opcode.access != Access::kNone) values |= as_values(loaded_registers(instruction));
  // Only predicates can come before a result.
  bool may_be_result = opcode.access == Access::kNone && !instruction.name.ends_with("SETP");
  const unsigned words = is_narrow(instruction) ? 1 : kWidestResult;
  for (const Operand& operand : instruction.operands) {
    const bool is_predicate = std::holds_alternative<Predicate>(operand);
    if (is_predicate || may_be_result) values |= values_in(operand, words);
    may_be_result = may_be_result && is_predicate;
  }
  return values;
}

std::vector<bool> find_entries(std::span<const Instruction> function) {
  std::vector<bool> entries(function.size());
  bool follows_jump = true;
  for (size_t i = 0; i < function.size(); ++i) {
    const Instruction& instruction = function[i];
    if (instruction.name.starts_with("BRX") || instruction.name.starts_with("JMX"))
      return std::vector<bool>(function.size(), true);
    if (follows_jump) entries[i] = true;
    const Opcode* opcode = instruction.opcode;
    const bool jumps = opcode == nullptr || opcode->jumps;
    // A subroutine that is called through a pointer starts after the padding of the one before.
    follows_jump = jumps || (follows_jump && instruction.name == "NOP");
    if (!jumps && opcode->placement == Placement::kAnywhere) continue;
    for (const Immediate target : instruction.all<Immediate>()) {
      const auto index = static_cast<uint64_t>(target.value) / kInstructionBytes;
      if (index < entries.size()) entries[index] = true;
    }
  }
  return entries;
}

}  // namespace warplens::sass
