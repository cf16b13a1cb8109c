#include "sass/asynchrony.h"

#include <algorithm>

#include "sass/ordering.h"

namespace warplens::sass {
namespace {

bool names_group_counter(const Instruction& instruction) {
  return instruction.text.find("gsb0") != std::string::npos;
}

}  // namespace

bool is_timing_sensitive(const Instruction& instruction, const Arch& arch) {
  const Opcode* opcode = instruction.opcode;
  if (opcode == nullptr) return false;
  if (opcode->group != Group::kOther) return true;
  if (opcode->access != Access::kNone) {
    return opcode->space != Space::kConstant && opcode->space != Space::kLocal;
  }
  const Role role = ordering_of(instruction, arch).role;
  return role == Role::kUnknown || (role >= Role::kTensorMma && role <= Role::kTensorFree);
}

AsyncUnit async_unit(const Instruction& instruction) {
  const Opcode* opcode = instruction.opcode;
  if (opcode == nullptr) return AsyncUnit::kNone;
  if (opcode->access == Access::kCopy) return AsyncUnit::kCopy;
  if (opcode->group == Group::kTma) return AsyncUnit::kTma;
  return opcode->timing == Timing::kWarpgroup ? AsyncUnit::kWarpgroupMma : AsyncUnit::kNone;
}

bool commits_copies(const Instruction& instruction, const Arch& arch) {
  if (instruction.opcode == nullptr || instruction.opcode->group != Group::kSync) return false;
  const Role role = ordering_of(instruction, arch).role;
  return role == Role::kCommitCopies || role == Role::kCommitBulk;
}

bool calls_separate_code(const Instruction& instruction) {
  return instruction.name == "CALL" && instruction.has_modifier("ABS");
}

unsigned raised_scoreboards(Word word) {
  return (1U << word.get(kWriteScoreboard) | 1U << word.get(kReadScoreboard)) & kAllScoreboards;
}

bool closes_mma_group(const Instruction& instruction) {
  return async_unit(instruction) == AsyncUnit::kWarpgroupMma && names_group_counter(instruction);
}

std::optional<UniformReg> postponable_descriptors(const Instruction& instruction) {
  const auto descriptors = instruction.all<Descriptor>();
  const bool has_other_input =
      !instruction.guard.always() || !instruction.all<UniformReg>().empty() ||
      !std::ranges::all_of(instruction.all<Predicate>(), &Predicate::is_constant);
  // The compiler closes some groups with a product that computes nothing.
  const auto registers = instruction.all<Reg>();
  if (!closes_mma_group(instruction) || has_other_input || descriptors.size() != 1 ||
      registers.empty() || registers[0] == kRZ || instruction.has_modifier("SP") ||
      raised_scoreboards(instruction.word) != 0) {
    return std::nullopt;
  }
  return descriptors[0].reg;
}

WarpgroupStep warpgroup_step(const Instruction& instruction) {
  using Kind = WarpgroupStep::Kind;
  const bool is_product = async_unit(instruction) == AsyncUnit::kWarpgroupMma;
  if (!is_product && !instruction.name.starts_with("WARPGROUP")) return {};
  if (!instruction.guard.always()) return {Kind::kUnknown};
  if (is_product || (instruction.has_modifier("ARRIVE") && instruction.operands.empty()))
    return {Kind::kIssue};
  const auto counts = instruction.all<Immediate>();
  if (instruction.has_modifier("DEPBAR") && names_group_counter(instruction) &&
      counts.size() == 1) {
    return {Kind::kWait, static_cast<unsigned>(counts[0].value)};
  }
  return {Kind::kUnknown};
}

}  // namespace warplens::sass
