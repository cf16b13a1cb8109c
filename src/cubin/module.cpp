#include "cubin/module.h"

#include <fmt/core.h>

#include <algorithm>

#include "cubin/relocations.h"
#include "cubin/resources.h"

namespace warplens::cubin {
namespace {

enum RelocationType : uint32_t {
  kAddress64 = 0x02,
  kGenericAddress64 = 0x04,
  kImmediateLow32 = 0x38,
  kImmediateHigh32 = 0x39,
};

std::optional<Variable::Kind> variable_kind(const ElfFile& file, const Symbol& symbol) {
  constexpr unsigned kCudaObject = STT_LOPROC;
  const Section* section = file.section_of(symbol);
  if (section == nullptr || (symbol.type() != STT_OBJECT && symbol.type() != kCudaObject)) {
    return std::nullopt;
  }
  if (section->name.starts_with(".nv.global")) return Variable::Kind::kGlobal;
  if (section->name == ".nv.constant3") return Variable::Kind::kConstant;
  return std::nullopt;
}

bool is_virtual_table(std::string_view name) { return name.starts_with("_ZTV"); }

bool is_literal(std::string_view name) {
  // Linking puts a prefix before the names that are private to a file.
  for (const std::string_view mark : {"$str", "__unnamed_", "__cudart_", "__const_$", "__T2"}) {
    if (name.find(mark) != std::string_view::npos) return true;
  }
  return is_virtual_table(name);
}

Status apply(Bytes& content, const Relocation& relocation, bool has_addend, uint64_t address) {
  if (!contains(content, relocation.offset, sizeof address))
    return damaged("a relocation is cut off");
  const size_t immediate = relocation.offset + 4;
  switch (relocation.type) {
    case kAddress64:
    case kGenericAddress64:
      address += has_addend ? relocation.addend : load<int64_t>(content, relocation.offset);
      store(content, relocation.offset, address);
      return {};
    case kImmediateLow32:
    case kImmediateHigh32:
      address += has_addend ? relocation.addend : load<int32_t>(content, immediate);
      store<uint32_t>(content, immediate,
                      relocation.type == kImmediateLow32 ? address : address >> 32);
      return {};
    default:
      return Error{fmt::format("a variable is referenced by the unknown relocation type {:#x}",
                               relocation.type)};
  }
}

/// Otherwise every clone of a module would allocate its large arrays again.
void drop_bound_storage(ElfFile& file, const std::map<std::string, uint64_t>& addresses) {
  constexpr uint64_t kPlaceholderBytes = 16;
  const auto section = file.find_section(".nv.global");
  if (!section || !file.content(*section).empty()) return;
  const bool is_needed = std::ranges::any_of(file.symbols(), [&](const Symbol& symbol) {
    return symbol.section() == *section && variable_kind(file, symbol) &&
           !addresses.contains(std::string(symbol.name));
  });
  if (!is_needed && file.sections()[*section].header.sh_size > kPlaceholderBytes) {
    file.collapse(*section, kPlaceholderBytes);
  }
}

}  // namespace

Result<ModuleSummary> summarize(ByteView cubin) {
  WL_ASSIGN(const ElfFile file, ElfFile::parse(cubin));
  WL_ASSIGN(const Attributes attributes, module_attributes(file));
  ModuleSummary summary{.sm = file.sm()};
  for (const Function& function : list_functions(file)) {
    if (!function.is_kernel) continue;
    WL_ASSIGN(const Resources resources, read_resources(file, attributes, function));
    summary.kernels.push_back({std::string(function.name), resources.registers,
                               resources.parameter_count, resources.parameter_bytes});
  }
  for (const Symbol& symbol : file.symbols()) {
    if (const auto kind = variable_kind(file, symbol)) {
      summary.variables.push_back({std::string(symbol.name), *kind, symbol.entry.st_size,
                                   is_literal(symbol.name),
                                   file.section_of(symbol)->name != ".nv.global"});
    }
  }
  return summary;
}

Result<Bytes> bind_variables(ByteView cubin, const std::map<std::string, uint64_t>& addresses) {
  WL_ASSIGN(ElfFile file, ElfFile::parse(cubin));
  WL_ASSIGN(std::vector<RelocationTable> tables, read_relocations(file));
  for (RelocationTable& table : tables) {
    if ((file.sections()[table.target].header.sh_flags & SHF_ALLOC) == 0) continue;
    Bytes content;  // Copied only if needed, as a library has hundreds of these tables.
    std::vector<Relocation> left;
    for (const Relocation& relocation : table.entries) {
      const Symbol& symbol = file.symbols()[relocation.symbol];
      const auto address = addresses.find(std::string(symbol.name));
      // The clone's own virtual tables lead to the functions that have probes.
      if (address == addresses.end() || is_virtual_table(symbol.name) ||
          variable_kind(file, symbol) != Variable::Kind::kGlobal) {
        left.push_back(relocation);
      } else {
        if (content.empty()) content = file.copy(table.target);
        WL_TRY(apply(content, relocation, table.has_addends, address->second));
      }
    }
    if (left.size() == table.entries.size()) continue;
    table.entries = std::move(left);
    file.replace(table.target, std::move(content));
    write_relocations(file, table);
  }
  drop_bound_storage(file, addresses);
  return file.serialize();
}

}  // namespace warplens::cubin
