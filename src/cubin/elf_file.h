// Reads a cubin's ELF structure and replaces sections in place.
//
// General ELF writers lay a file out anew. The driver is particular about cubins, and sections
// from sm_100 on overlap, so this keeps every byte and only makes room where a section grows.
#pragma once

#include <elf.h>

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "support/bytes.h"
#include "support/result.h"

namespace warplens::cubin {

using SectionIndex = uint32_t;
using SymbolIndex = uint32_t;

/// The part of a code section's sh_info that is its function's symbol.
inline constexpr uint32_t kFunctionSymbolMask = 0xffffff;

/// Whether the section takes room in the file.
bool has_content(const Elf64_Shdr& header);

struct Section {
  std::string_view name;
  Elf64_Shdr header;

  bool is_code() const { return (header.sh_flags & SHF_EXECINSTR) != 0; }
};

struct Symbol {
  std::string_view name;
  Elf64_Sym entry;

  unsigned type() const { return ELF64_ST_TYPE(entry.st_info); }
  SectionIndex section() const { return entry.st_shndx; }
  bool is_function() const { return type() == STT_FUNC; }
  bool is_kernel() const { return is_function() && (entry.st_other & 0x10) != 0; }
};

class ElfFile {
 public:
  /// Checks every offset and size. The file refers to `image`, which must outlive it.
  static Result<ElfFile> parse(ByteView image);

  uint32_t sm() const;
  const Elf64_Ehdr& header() const { return header_; }
  std::vector<Elf64_Phdr> segments() const;
  SectionIndex symbol_table() const { return symbol_table_; }
  const std::vector<Section>& sections() const { return sections_; }
  const std::vector<Symbol>& symbols() const { return symbols_; }

  std::optional<SectionIndex> find_section(std::string_view name) const;
  /// Null for a symbol that is undefined or absolute.
  const Section* section_of(const Symbol& symbol) const;

  /// The section's present content. Valid until that section is replaced.
  ByteView content(SectionIndex section) const;
  Bytes copy(SectionIndex section) const;

  void replace(SectionIndex section, Bytes content);
  void set_section_info(SectionIndex section, uint32_t info);
  void set_symbol_size(SymbolIndex symbol, uint64_t size);
  /// For a section that takes no room in the file. Its symbols all come to name the same bytes.
  void collapse(SectionIndex section, uint64_t size);
  /// Leaves an empty header behind, so that the other sections keep their numbers.
  void remove(SectionIndex section);

  Bytes serialize() const;

 private:
  Status read_sections();
  Status read_symbols();
  void write_symbol(SymbolIndex symbol);
  Result<std::string_view> string_at(SectionIndex table, uint32_t offset) const;

  ByteView image_;
  Elf64_Ehdr header_{};
  std::vector<Section> sections_;
  std::vector<Symbol> symbols_;
  SectionIndex symbol_table_ = 0;
  std::map<std::string_view, SectionIndex> by_name_;
  std::map<SectionIndex, Bytes> replaced_;
};

/// The error for a cubin whose parts contradict each other.
Error damaged(std::string_view what);

}  // namespace warplens::cubin
