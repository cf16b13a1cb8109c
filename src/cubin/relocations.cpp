#include "cubin/relocations.h"

namespace warplens::cubin {

Result<std::vector<RelocationTable>> read_relocations(const ElfFile& file) {
  std::vector<RelocationTable> tables;
  for (SectionIndex i = 0; i < file.sections().size(); ++i) {
    const Elf64_Shdr& header = file.sections()[i].header;
    if (header.sh_type != SHT_REL && header.sh_type != SHT_RELA) continue;
    const ByteView bytes = file.content(i);
    if (bytes.empty()) continue;
    if (header.sh_info >= file.sections().size()) return damaged("relocations have no target");

    RelocationTable table{i, header.sh_info, header.sh_type == SHT_RELA};
    const uint64_t target_size = file.sections()[table.target].header.sh_size;
    const size_t step = table.has_addends ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
    for (size_t at = 0; contains(bytes, at, step); at += step) {
      const auto entry = load<Elf64_Rel>(bytes, at);
      const Relocation relocation{entry.r_offset, static_cast<uint32_t>(ELF64_R_TYPE(entry.r_info)),
                                  static_cast<SymbolIndex>(ELF64_R_SYM(entry.r_info)),
                                  table.has_addends ? load<Elf64_Rela>(bytes, at).r_addend : 0};
      if (relocation.symbol >= file.symbols().size() || relocation.offset > target_size) {
        return damaged("a relocation points nowhere");
      }
      table.entries.push_back(relocation);
    }
    tables.push_back(std::move(table));
  }
  return tables;
}

void write_relocations(ElfFile& file, const RelocationTable& table) {
  Bytes bytes;
  for (const Relocation& relocation : table.entries) {
    append(bytes, Elf64_Rel{relocation.offset, ELF64_R_INFO(relocation.symbol, relocation.type)});
    if (table.has_addends) append(bytes, relocation.addend);
  }
  file.replace(table.section, std::move(bytes));
}

}  // namespace warplens::cubin
