#include "cubin/code.h"

#include "cubin/resources.h"

namespace warplens::cubin {
namespace {

constexpr uint64_t kInstructionMask = 15;

/// How many words the entry at `index` has, in a list whose entries start with an instruction's
/// offset. Zero for every other attribute.
size_t entry_words(const Attribute& attribute, size_t index) {
  switch (attribute.id) {
    case AttributeId::kExitOffsets:
    case AttributeId::kCtaIdReadOffsets:
    case AttributeId::kLoadCacheModeOffsets:
    case AttributeId::kSystemAtomicOffsets:
    case AttributeId::kCooperativeGroupOffsets:
    case AttributeId::kHalfAtomicOffsets:
    case AttributeId::kWarpWideOffsets:
    case AttributeId::kSyscallOffsets:
    case AttributeId::kSystemFenceOffsets: return 1;
    case AttributeId::kAtomic16Registers:
    case AttributeId::kUnusedLoadBytes: return 2;
    case AttributeId::kMbarrierOffsets: return 4;
    case AttributeId::kIndirectBranchTargets: return size_t{3} + attribute.word(index + 2);
    default: return 0;
  }
}

uint64_t follow(const Moves& moves, uint64_t offset) {
  const auto found = moves.find(static_cast<uint32_t>(offset & ~kInstructionMask));
  return found == moves.end() ? offset : found->second + (offset & kInstructionMask);
}

}  // namespace

Status replace_code(ElfFile& file, const Function& function, Bytes code, const Moves& moves,
                    std::vector<RelocationTable>& relocations) {
  WL_ASSIGN(Attributes attributes, function_attributes(file, function));
  for (Attribute& attribute : attributes) {
    for (size_t i = 0; i < attribute.words() && entry_words(attribute, i) != 0;) {
      attribute.set_word(i, follow(moves, attribute.word(i)));
      i += entry_words(attribute, i);
    }
  }
  set_function_attributes(file, function, attributes);

  for (RelocationTable& table : relocations) {
    if (table.target != function.section) continue;
    for (Relocation& relocation : table.entries)
      relocation.offset = follow(moves, relocation.offset);
    write_relocations(file, table);
  }
  file.set_symbol_size(function.symbol, code.size());
  file.replace(function.section, std::move(code));
  return {};
}

void remove_portable_code(ElfFile& file) {
  for (SectionIndex i = 0; i < file.sections().size(); ++i) {
    const std::string_view name = file.sections()[i].name;
    if (name.starts_with(".nv.merc.") || name.starts_with(".nv.capmerc.")) file.remove(i);
  }
}

}  // namespace warplens::cubin
