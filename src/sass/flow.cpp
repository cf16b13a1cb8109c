#include "sass/flow.h"

namespace warplens::sass {
namespace {

constexpr unsigned kRegisters = 256;
constexpr unsigned kPredicates = 8;

/// Results come first: a register, a predicate and a register, or either with carries after it.
size_t count_results(const Instruction& instruction) {
  const auto& operands = instruction.operands;
  const bool jumps = instruction.opcode != nullptr && instruction.opcode->jumps;
  if (operands.empty() || jumps || std::holds_alternative<Address>(operands[0])) return 0;
  const auto is_predicate = [&](size_t i) {
    return i < operands.size() && std::holds_alternative<Predicate>(operands[i]);
  };
  if (is_predicate(0))
    return operands.size() <= 2 || std::holds_alternative<Address>(operands[1]) ? 1 : 2;
  return is_predicate(1) ? is_predicate(2) && operands.size() > 3 ? 3 : 2 : 1;
}

}  // namespace

Values values_in(const Operand& operand, unsigned words) {
  Values values;
  if (const auto* reg = std::get_if<Reg>(&operand)) {
    for (unsigned word = 0; word < words && *reg + word != kRZ; ++word)
      values.set(number(*reg + word));
  } else if (const auto* uniform = std::get_if<UniformReg>(&operand)) {
    for (unsigned word = 0; word < words; ++word)
      values.set(kRegisters + (number(*uniform) + word) % kRegisters);
  } else if (const auto* predicate = std::get_if<Predicate>(&operand)) {
    if (!predicate->is_constant())
      values.set(2 * kRegisters + (predicate->uniform ? kPredicates : 0) +
                 predicate->index % kPredicates);
  } else if (const auto* address = std::get_if<Address>(&operand)) {
    if (address->base) values |= values_in(*address->base, address->pair_base ? 2 : 1);
    if (address->uniform) values |= values_in(*address->uniform);
  }
  return values;
}

Flow flow_of(const Instruction& instruction) {
  const bool is_pair = instruction.has_modifier("64") || instruction.has_modifier("WIDE") ||
                       (instruction.name == "CS2R" && !instruction.has_modifier("32"));
  const unsigned words = instruction.has_modifier("128") ? 4 : is_pair ? 2 : 1;
  const size_t results = count_results(instruction);
  Flow flow{.read = values_in(instruction.guard)};
  for (size_t i = 0; i < instruction.operands.size(); ++i) {
    const Operand& operand = instruction.operands[i];
    i < results ? flow.written |= values_in(operand, words) : flow.read |= values_in(operand);
  }
  for (uint8_t index = 0; instruction.name == "R2P" && index < kPredicates; ++index)
    flow.written |= values_in(Predicate{index});
  return flow;
}

}  // namespace warplens::sass
