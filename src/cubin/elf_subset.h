// Writes an ELF file anew with only some of its sections, and the symbols that lie in those.
#pragma once

#include <optional>
#include <vector>

#include "cubin/elf_file.h"

namespace warplens::cubin {

class ElfSubset {
 public:
  /// `kept` has a flag for each section. It must include the tables of names and of symbols.
  ElfSubset(const ElfFile& file, const std::vector<bool>& kept);

  /// A symbol's new number, if it stays. The caller renumbers the sections' contents with this.
  std::optional<SymbolIndex> symbol(SymbolIndex old) const;

  /// Takes the contents that the file has now.
  Result<Bytes> serialize() const;

 private:
  struct Part;

  std::optional<SectionIndex> section(SectionIndex old) const;
  Result<std::vector<Part>> collect() const;
  Status rebuild_tables(std::vector<Part>& parts) const;

  const ElfFile& file_;
  std::vector<std::optional<SectionIndex>> sections_;
  std::vector<std::optional<SymbolIndex>> symbols_;
};

/// Whether a section's `sh_info` is the number of the section that it belongs to.
bool has_owner(const Section& section);

}  // namespace warplens::cubin
