#pragma once

#include <vector>

#include "cubin/elf_file.h"

namespace warplens::cubin {

struct Relocation {
  uint64_t offset = 0;
  uint32_t type = 0;
  SymbolIndex symbol = 0;
  int64_t addend = 0;
};

/// One `.rel` or `.rela` section.
struct RelocationTable {
  SectionIndex section = 0;
  SectionIndex target = 0;
  bool has_addends = false;  ///< Otherwise the addend is the value that the target already holds.
  std::vector<Relocation> entries;
};

/// Every table that has entries. Their targets, symbols and offsets are known to exist.
Result<std::vector<RelocationTable>> read_relocations(const ElfFile& file);

void write_relocations(ElfFile& file, const RelocationTable& table);

}  // namespace warplens::cubin
