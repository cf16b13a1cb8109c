#include "cubin/functions.h"

#include <fmt/core.h>

#include <set>

namespace warplens::cubin {
namespace {

std::optional<Function> as_function(const ElfFile& file, SymbolIndex index) {
  const Symbol& symbol = file.symbols()[index];
  const Section* section = file.section_of(symbol);
  if (!symbol.is_function() || symbol.entry.st_value != 0) return std::nullopt;
  if (section == nullptr || !section->is_code()) return std::nullopt;
  return Function{symbol.name, index, symbol.section(), symbol.is_kernel()};
}

}  // namespace

std::vector<Function> list_functions(const ElfFile& file) {
  std::vector<Function> functions;
  for (SymbolIndex i = 0; i < file.symbols().size(); ++i) {
    if (const auto function = as_function(file, i)) functions.push_back(*function);
  }
  return functions;
}

Result<Function> find_kernel(const ElfFile& file, std::string_view name) {
  for (const Function& function : list_functions(file)) {
    if (function.is_kernel && function.name == name) return function;
  }
  return Error{fmt::format("the cubin has no kernel named {}", name), "give its mangled name"};
}

CallGraph::CallGraph(const ElfFile& file, const std::vector<RelocationTable>& relocations) {
  for (const RelocationTable& table : relocations) {
    const Section& target = file.sections()[table.target];
    if ((target.header.sh_flags & SHF_ALLOC) == 0) continue;
    for (const Relocation& relocation : table.entries) {
      const Symbol& symbol = file.symbols()[relocation.symbol];
      if (!symbol.is_function()) continue;
      const auto callee = symbol.is_kernel() ? std::nullopt : as_function(file, relocation.symbol);
      if (target.is_code()) {
        references_.emplace(table.target, Reference{symbol.name, callee});
      } else if (callee) {
        stored_in_data_.push_back(*callee);
      }
    }
  }
}

std::vector<Function> CallGraph::reachable_from(std::vector<Function> roots) const {
  std::vector<Function> reached;
  std::set<SectionIndex> seen;
  for (size_t i = 0; i < roots.size(); ++i) {
    const Function function = roots[i];
    if (!seen.insert(function.section).second) continue;
    reached.push_back(function);
    for (auto [next, end] = references_.equal_range(function.section); next != end; ++next) {
      if (next->second.device_function) roots.push_back(*next->second.device_function);
    }
  }
  return reached;
}

std::vector<std::string_view> CallGraph::referenced_names(const Function& function) const {
  std::vector<std::string_view> names;
  for (auto [next, end] = references_.equal_range(function.section); next != end; ++next) {
    names.push_back(next->second.name);
  }
  return names;
}

}  // namespace warplens::cubin
