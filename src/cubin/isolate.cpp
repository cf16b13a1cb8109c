#include "cubin/isolate.h"

#include <fmt/core.h>

#include "cubin/attributes.h"
#include "cubin/elf_subset.h"
#include "cubin/functions.h"

namespace warplens::cubin {
namespace {

enum SectionType : uint32_t {
  kAttributes = SHT_LOPROC,
  kCallGraph = SHT_LOPROC + 0x1,
  kRelocationKinds = SHT_LOPROC + 0xb,
  kCompatibility = SHT_LOPROC + 0x86,
};

/// A call graph is a list of pairs. One that starts with 0 opens a part, and says which.
struct CallEdge {
  SymbolIndex caller;
  SymbolIndex callee;
};
constexpr SymbolIndex kDirectCalls = ~0U;

Error needs_another_kernel() { return {"it refers to a part of another kernel"}; }

bool is_for_debuggers(const Section& section) {
  return section.name.starts_with(".debug_") || section.name.starts_with(".nv_debug_");
}

std::vector<bool> sections_to_keep(const ElfFile& file, const Function& kernel) {
  std::vector<bool> kept;
  for (const Section& section : file.sections())
    kept.push_back(kept.empty() ||
                   (section.header.sh_type != SHT_NULL && !is_for_debuggers(section)));
  for (const Function& function : list_functions(file)) {
    if (function.is_kernel && function.section != kernel.section) kept[function.section] = false;
  }
  // Twice, because a kernel's constants own relocations in turn.
  for (int round = 0; round < 2; ++round) {
    for (SectionIndex i = 1; i < kept.size(); ++i) {
      const Section& section = file.sections()[i];
      const SectionIndex owner = section.header.sh_info;
      if (has_owner(section) && owner < kept.size() && !kept[owner]) kept[i] = false;
    }
  }
  return kept;
}

class Renumbering {
 public:
  Renumbering(ElfFile& file, const ElfSubset& subset) : file_(file), subset_(subset) {}

  Status apply_to(SectionIndex index) {
    const Section& section = file_.sections()[index];
    if (section.is_code()) return code(index);
    switch (section.header.sh_type) {
      case kAttributes: return attributes(index, has_owner(section));
      case kCallGraph: return call_graph(index);
      case SHT_NULL:
      case SHT_PROGBITS:
      case SHT_NOBITS:
      case SHT_NOTE:
      case SHT_STRTAB:
      case SHT_SYMTAB:
      case SHT_REL:
      case SHT_RELA:
      case kRelocationKinds:
      case kCompatibility: return {};
      default: return Error{fmt::format("its section {} may refer to symbols", section.name)};
    }
  }

  Status apply_to(RelocationTable table) {
    for (Relocation& relocation : table.entries) {
      WL_ASSIGN(relocation.symbol, needed(relocation.symbol));
    }
    write_relocations(file_, table);
    return {};
  }

 private:
  Result<SymbolIndex> needed(SymbolIndex old) const {
    if (const auto symbol = subset_.symbol(old)) return *symbol;
    return needs_another_kernel();
  }

  Status code(SectionIndex index) {
    const uint32_t info = file_.sections()[index].header.sh_info;
    WL_ASSIGN(const SymbolIndex function, needed(info & kFunctionSymbolMask));
    file_.set_section_info(index, (info & ~kFunctionSymbolMask) | function);
    return {};
  }

  /// The module's list says which function each attribute is about.
  Status attributes(SectionIndex index, bool is_of_one_function) {
    WL_ASSIGN(Attributes all, parse_attributes(file_.content(index)));
    Attributes kept;
    for (Attribute& attribute : all) {
      const std::optional<size_t> symbols = leading_symbols(attribute);
      if (!symbols) {
        return Error{fmt::format("its attribute {:#x} may refer to symbols",
                                 static_cast<unsigned>(attribute.id))};
      }
      if (!is_of_one_function && *symbols == 1 && !subset_.symbol(attribute.word(0))) continue;
      for (size_t i = 0; i < *symbols; ++i) {
        WL_ASSIGN(const SymbolIndex symbol, needed(attribute.word(i)));
        attribute.set_word(i, symbol);
      }
      kept.push_back(std::move(attribute));
    }
    file_.replace(index, serialize_attributes(kept));
    return {};
  }

  Status call_graph(SectionIndex index) {
    const ByteView edges = file_.content(index);
    Bytes kept;
    SymbolIndex part = kDirectCalls;
    for (size_t at = 0; contains(edges, at, sizeof(CallEdge)); at += sizeof(CallEdge)) {
      const auto edge = load<CallEdge>(edges, at);
      if (edge.caller == 0) {
        part = edge.callee;
        append(kept, edge);
      } else if (part != kDirectCalls) {
        // The other parts give signatures, as places in the table of names.
        return Error{"it has pointers to functions"};
      } else if (const auto caller = subset_.symbol(edge.caller)) {
        WL_ASSIGN(const SymbolIndex callee, needed(edge.callee));
        append(kept, CallEdge{*caller, callee});
      }
    }
    file_.replace(index, std::move(kept));
    return {};
  }

  ElfFile& file_;
  const ElfSubset& subset_;
};

}  // namespace

Result<Bytes> isolate_kernel(ByteView cubin, std::string_view kernel) {
  WL_ASSIGN(ElfFile file, ElfFile::parse(cubin));
  WL_ASSIGN(const Function entry, find_kernel(file, kernel));
  WL_ASSIGN(std::vector<RelocationTable> relocations, read_relocations(file));
  const std::vector<bool> kept = sections_to_keep(file, entry);
  const ElfSubset subset(file, kept);
  Renumbering renumbering(file, subset);
  for (SectionIndex i = 0; i < kept.size(); ++i) {
    if (kept[i]) WL_TRY(renumbering.apply_to(i));
  }
  for (RelocationTable& table : relocations) {
    if (kept[table.section]) WL_TRY(renumbering.apply_to(std::move(table)));
  }
  return subset.serialize();
}

}  // namespace warplens::cubin
