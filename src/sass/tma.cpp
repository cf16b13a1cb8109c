#include "sass/tma.h"

#include <algorithm>

namespace warplens::sass {
namespace {

/// Hands out consecutive registers of one bracketed operand.
class OperandWords {
 public:
  explicit OperandWords(UniformReg first) : all_{first, 0} {}

  UniformRange take(uint8_t words) {
    const UniformRange part{UniformReg(number(all_.first) + all_.words), words};
    all_.words += words;
    return part;
  }
  UniformRange all() const { return all_; }

 private:
  UniformRange all_;
};

uint8_t dimensions(const Instruction& instruction) {
  for (uint8_t count = 1; count <= 5; ++count) {
    if (instruction.has_modifier(std::to_string(count) + "D")) return count;
  }
  return 0;
}

/// `[shared address, mbarrier, coordinates], [tensor map]`, less what the direction does not need.
void lay_out_tensor(const Instruction& instruction, std::vector<OperandWords>& operands,
                    TmaOperation& operation) {
  if (instruction.name == "UTMALDG") {
    operation.destination = Space::kCluster;
    operation.shared_destination = operands[0].take(1);
    operation.mbarrier = operands[0].take(1);
  } else if (instruction.name != "UTMAPF") {
    operation.source = Space::kShared;
    operation.destination = Space::kGlobal;
    operation.shared_source = operands[0].take(1);
  }
  operation.coordinates = operands[0].take(dimensions(instruction));
  operation.global = operands[1].take(2);
}

/// `[destination], [source]`, whose spaces are the first two modifiers.
void lay_out_bulk(const Instruction& instruction, std::vector<OperandWords>& operands,
                  TmaOperation& operation) {
  if (instruction.modifiers[0] == "S") {
    operation.destination = Space::kCluster;
    operation.shared_destination = operands[0].take(1);
    operation.mbarrier = operands[0].take(1);
  } else {
    operation.destination = Space::kGlobal;
    operation.global = operands[0].take(2);
  }
  if (instruction.modifiers[1] == "S") {
    operation.source = Space::kShared;
    operation.shared_source = operands[1].take(1);
  } else {
    operation.global = operands[1].take(2);
  }
}

bool has_known_layout(const Instruction& instruction) {
  // Blackwell's gathers, scatters and wide im2col have other coordinates.
  return std::ranges::none_of(instruction.modifiers, [](std::string_view modifier) {
    return modifier == "GATHER4" || modifier == "SCATTER4" || modifier == "W" || modifier == "W128";
  });
}

}  // namespace

std::optional<TmaOperation> tma_operation(const Instruction& instruction) {
  if (instruction.opcode == nullptr || instruction.opcode->group != Group::kTma ||
      !has_known_layout(instruction))
    return std::nullopt;
  std::vector<OperandWords> operands;
  for (const Address& address : instruction.all<Address>()) {
    if (!address.uniform) return std::nullopt;
    operands.emplace_back(*address.uniform);
  }
  const std::vector<UniformReg> extra = instruction.all<UniformReg>();
  TmaOperation operation{.is_tensor = instruction.name.starts_with("UTMA"),
                         .is_im2col = instruction.has_modifier("IM2COL")};
  const bool is_multicast = instruction.has_modifier("MULTICAST");
  const bool is_bulk_prefetch = instruction.name == "UBLKPF";
  if (operands.size() != (is_bulk_prefetch ? 1 : 2) ||
      instruction.modifiers.size() < (operation.is_tensor ? 1 : operands.size()) ||
      (extra.empty() && (is_multicast || !operation.is_tensor))) {
    return std::nullopt;
  }
  if (operation.is_tensor) {
    lay_out_tensor(instruction, operands, operation);
  } else if (is_bulk_prefetch) {
    operation.global = operands[0].take(2);
  } else {
    lay_out_bulk(instruction, operands, operation);
  }
  if (!operation.is_tensor) operation.size = {extra[0], 1};
  if (is_multicast) operation.multicast = {extra[0], 1};
  for (const OperandWords& operand : operands) operation.addresses.push_back(operand.all());
  return operation;
}

}  // namespace warplens::sass
