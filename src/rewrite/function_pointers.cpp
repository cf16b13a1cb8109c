#include "rewrite/function_pointers.h"

#include <fmt/core.h>

#include <set>

#include "sass/semantics.h"

namespace warplens::rewrite {
namespace {

/// The instructions that hold part of a function's address, by index.
std::set<size_t> address_takers(const FunctionCode& code, const cubin::ElfFile& file,
                                const std::vector<cubin::RelocationTable>& relocations) {
  std::set<size_t> takers;
  for (const cubin::RelocationTable& table : relocations) {
    if (table.target != code.function.section) continue;
    for (const cubin::Relocation& relocation : table.entries) {
      // With an addend, it is a return address.
      const cubin::Symbol& symbol = file.symbols()[relocation.symbol];
      if (symbol.is_function() && file.section_of(symbol) != nullptr && relocation.addend == 0) {
        takers.insert(relocation.offset / sass::kInstructionBytes);
      }
    }
  }
  return takers;
}

const sass::Instruction* find_comparison(const FunctionCode& code, const std::set<size_t>& takers) {
  std::vector<sass::Operand> holders;
  const auto holds_address = [&](const sass::Operand& operand) {
    return std::ranges::count(holders, operand) > 0;
  };
  for (const sass::Instruction& instruction : code.instructions) {
    if (instruction.operands.empty()) continue;
    const bool has_address =
        takers.contains(sass::index_of(instruction.pc)) ||
        std::ranges::any_of(std::span(instruction.operands).subspan(1), holds_address);
    if (has_address && sass::compares_integers(instruction)) return &instruction;

    const sass::Operand& result = instruction.operands.front();
    if (!std::holds_alternative<sass::Reg>(result) &&
        !std::holds_alternative<sass::UniformReg>(result))
      continue;
    if (instruction.guard.always()) std::erase(holders, result);
    if (has_address && sass::copies_an_operand(instruction)) holders.push_back(result);
  }
  return nullptr;
}

}  // namespace

Status check_function_pointers(const KernelCode& code, const cubin::ElfFile& file,
                               const std::vector<cubin::RelocationTable>& relocations) {
  for (const FunctionCode& function : code.functions) {
    const sass::Instruction* comparison =
        find_comparison(function, address_takers(function, file, relocations));
    if (comparison == nullptr) continue;
    return Error{fmt::format("{} compares a function's address at {:#x}, which probes would change",
                             function.function.name, sass::bytes_of(comparison->pc)),
                 "build it without -rdc=true and -G"};
  }
  return {};
}

}  // namespace warplens::rewrite
