#include "cubin/elf_subset.h"

#include <algorithm>

namespace warplens::cubin {
namespace {

/// Above anything that a compiler asks for, and low enough that padding cannot exhaust memory.
constexpr uint64_t kLargestAlignment = 1 << 16;

bool is_in_a_section(const Symbol& symbol) {
  return symbol.section() != SHN_UNDEF && symbol.section() < SHN_LORESERVE;
}

uint32_t add_name(Bytes& table, std::string_view name) {
  if (name.empty()) return 0;
  const auto offset = static_cast<uint32_t>(table.size());
  table.insert(table.end(), name.begin(), name.end());
  table.push_back(0);
  return offset;
}

}  // namespace

struct ElfSubset::Part {
  Elf64_Shdr old_header;
  Elf64_Shdr header;
  std::string_view name;
  Bytes content;
};

bool has_owner(const Section& section) {
  return section.header.sh_info != 0 && !section.is_code() && section.header.sh_type != SHT_SYMTAB;
}

ElfSubset::ElfSubset(const ElfFile& file, const std::vector<bool>& kept) : file_(file) {
  SectionIndex next_section = 0;
  for (const bool is_kept : kept)
    sections_.push_back(is_kept ? std::optional(next_section++) : std::nullopt);
  SymbolIndex next_symbol = 0;
  for (const Symbol& symbol : file.symbols()) {
    const bool stays = !is_in_a_section(symbol) || section(symbol.section());
    symbols_.push_back(stays ? std::optional(next_symbol++) : std::nullopt);
  }
}

std::optional<SectionIndex> ElfSubset::section(SectionIndex old) const {
  return old < sections_.size() ? sections_[old] : std::nullopt;
}

std::optional<SymbolIndex> ElfSubset::symbol(SymbolIndex old) const {
  return old < symbols_.size() ? symbols_[old] : std::nullopt;
}

Result<std::vector<ElfSubset::Part>> ElfSubset::collect() const {
  std::vector<Part> parts;
  for (SectionIndex i = 0; i < sections_.size(); ++i) {
    if (!sections_[i]) continue;
    const Section& old = file_.sections()[i];
    const auto link = section(old.header.sh_link);
    const auto info = has_owner(old) ? section(old.header.sh_info) : old.header.sh_info;
    if (!link || !info) return damaged("a section refers to one that is missing");
    if (old.header.sh_addralign > kLargestAlignment) return damaged("an alignment is too large");
    Part& part = parts.emplace_back(Part{old.header, old.header, old.name, file_.copy(i)});
    part.header.sh_link = *link;
    part.header.sh_info = *info;
  }
  return parts;
}

Status ElfSubset::rebuild_tables(std::vector<Part>& parts) const {
  const auto symbol_table = section(file_.symbol_table());
  const auto section_names = section(file_.header().e_shstrndx);
  if (!symbol_table || !section_names) return damaged("it lacks a table of names");
  Part& table = parts[*symbol_table];
  Bytes& symbol_names = parts[table.header.sh_link].content;
  symbol_names = parts[*section_names].content = {0};

  for (Part& part : parts) part.header.sh_name = add_name(parts[*section_names].content, part.name);
  table.content.clear();
  table.header.sh_info = 0;  // The number of local symbols, which come first.
  for (SymbolIndex i = 0; i < symbols_.size(); ++i) {
    if (!symbols_[i]) continue;
    const Symbol& symbol = file_.symbols()[i];
    Elf64_Sym entry = symbol.entry;
    entry.st_name = add_name(symbol_names, symbol.name);
    if (is_in_a_section(symbol)) entry.st_shndx = section(symbol.section()).value_or(SHN_UNDEF);
    append(table.content, entry);
    if (i < table.old_header.sh_info) ++table.header.sh_info;
  }
  return {};
}

Result<Bytes> ElfSubset::serialize() const {
  WL_ASSIGN(std::vector<Part> parts, collect());
  WL_TRY(rebuild_tables(parts));

  // In their old order, so that each segment's sections stay together.
  std::vector<Part*> in_file;
  for (Part& part : std::span(parts).subspan(1)) in_file.push_back(&part);
  std::ranges::stable_sort(in_file, {},
                           [](const Part* part) { return part->old_header.sh_offset; });
  Bytes out(sizeof(Elf64_Ehdr));
  for (Part* part : in_file) {
    if (has_content(part->header)) {
      out.resize(align_up(out.size(), std::max<uint64_t>(part->header.sh_addralign, 1)));
      part->header.sh_size = part->content.size();
    }
    part->header.sh_offset = out.size();
    out.insert(out.end(), part->content.begin(), part->content.end());
  }

  const uint64_t end_of_sections = out.size();
  Elf64_Ehdr header = file_.header();
  out.resize(align_up(out.size(), alignof(Elf64_Shdr)));
  header.e_shoff = out.size();
  header.e_shnum = static_cast<uint16_t>(parts.size());
  header.e_shstrndx = section(header.e_shstrndx).value_or(SHN_UNDEF);
  for (const Part& part : parts) append(out, part.header);

  if (header.e_phnum != 0) header.e_phoff = out.size();
  for (const Elf64_Phdr& old : file_.segments()) {
    Elf64_Phdr segment = old;
    if (old.p_offset == file_.header().e_phoff) {
      segment.p_offset = header.e_phoff;
    } else {
      const auto first = std::ranges::find_if(
          in_file, [&](const Part* part) { return part->old_header.sh_offset >= old.p_offset; });
      segment.p_offset = first == in_file.end() ? end_of_sections : (*first)->header.sh_offset;
      segment.p_filesz = 0;
      for (const Part* part : std::span(first, in_file.end())) {
        if (part->content.empty() || part->old_header.sh_offset >= old.p_offset + old.p_filesz)
          continue;
        segment.p_filesz = part->header.sh_offset + part->header.sh_size - segment.p_offset;
      }
      segment.p_memsz += segment.p_filesz - old.p_filesz;
    }
    append(out, segment);
  }
  store(out, 0, header);
  return out;
}

}  // namespace warplens::cubin
