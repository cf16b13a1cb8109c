#include "cubin/elf_file.h"

#include <fmt/core.h>

#include <algorithm>

namespace warplens::cubin {
namespace {

// A multiple of every alignment in a cubin, so that whatever moves stays aligned.
constexpr uint64_t kGrowthStep = 1024;

/// A section that needs more room: `room` bytes are inserted where it used to end.
struct Growth {
  uint64_t old_end;
  uint64_t added;
  uint64_t room;
};

uint64_t moved_start(const std::vector<Growth>& growths, uint64_t offset) {
  uint64_t moved = offset;
  for (const Growth& growth : growths) moved += growth.old_end <= offset ? growth.room : 0;
  return moved;
}

uint64_t moved_end(const std::vector<Growth>& growths, uint64_t end) {
  uint64_t moved = end;
  for (const Growth& growth : growths) {
    if (growth.old_end <= end) moved += growth.old_end == end ? growth.added : growth.room;
  }
  return moved;
}

}  // namespace

bool has_content(const Elf64_Shdr& header) {
  // NVIDIA's section types for shared, local and global memory.
  constexpr uint32_t kGlobal = SHT_LOPROC + 0x7;
  constexpr uint32_t kLocal = SHT_LOPROC + 0x9;
  constexpr uint32_t kShared = SHT_LOPROC + 0xa;
  constexpr uint32_t kReservedShared = SHT_LOPROC + 0x15;
  const uint32_t type = header.sh_type;
  return type != SHT_NULL && type != SHT_NOBITS && type != kGlobal && type != kLocal &&
         type != kShared && type != kReservedShared;
}

Error damaged(std::string_view what) {
  return {fmt::format("the cubin is damaged: {}", what), "build or extract it again"};
}

Result<ElfFile> ElfFile::parse(ByteView image) {
  ElfFile file;
  file.image_ = image;
  const bool is_elf = contains(image, 0, sizeof(Elf64_Ehdr)) &&
                      std::memcmp(image.data(), ELFMAG, SELFMAG) == 0 &&
                      image[EI_CLASS] == ELFCLASS64;
  if (is_elf) file.header_ = load<Elf64_Ehdr>(image, 0);
  if (file.header_.e_machine != EM_CUDA) {
    return Error{"this is not a cubin",
                 "compile with nvcc -cubin, or take one out of a program with cuobjdump -xelf all"};
  }
  WL_TRY(file.read_sections());
  WL_TRY(file.read_symbols());
  return file;
}

Status ElfFile::read_sections() {
  if (header_.e_shnum == 0 && header_.e_shoff != 0) {
    return Error{"the cubin has more than 65279 sections", "split its source into smaller files"};
  }
  if (!contains(image_, header_.e_shoff, header_.e_shnum * sizeof(Elf64_Shdr)) ||
      !contains(image_, header_.e_phoff, header_.e_phnum * sizeof(Elf64_Phdr))) {
    return damaged("it ends before its section table does");
  }
  for (SectionIndex i = 0; i < header_.e_shnum; ++i) {
    const auto header = load<Elf64_Shdr>(image_, header_.e_shoff + i * sizeof(Elf64_Shdr));
    if (has_content(header) && !contains(image_, header.sh_offset, header.sh_size)) {
      return damaged(fmt::format("section {} lies past its end", i));
    }
    sections_.push_back({.header = header});
  }
  for (SectionIndex i = 0; i < sections_.size(); ++i) {
    WL_ASSIGN(sections_[i].name, string_at(header_.e_shstrndx, sections_[i].header.sh_name));
    by_name_.emplace(sections_[i].name, i);
  }
  return {};
}

Status ElfFile::read_symbols() {
  const auto table = find_section(".symtab");
  if (!table) return damaged("it has no symbol table");
  symbol_table_ = *table;
  const ByteView entries = content(*table);
  for (size_t at = 0; contains(entries, at, sizeof(Elf64_Sym)); at += sizeof(Elf64_Sym)) {
    const auto entry = load<Elf64_Sym>(entries, at);
    WL_ASSIGN(const auto name, string_at(sections_[*table].header.sh_link, entry.st_name));
    symbols_.push_back({name, entry});
  }
  return {};
}

Result<std::string_view> ElfFile::string_at(SectionIndex table, uint32_t offset) const {
  const ByteView strings = table < sections_.size() ? content(table) : ByteView{};
  const std::string_view all(reinterpret_cast<const char*>(strings.data()), strings.size());
  const size_t end = all.find('\0', offset);
  if (end == std::string_view::npos) return damaged("a name lies outside its string table");
  return all.substr(offset, end - offset);
}

uint32_t ElfFile::sm() const {
  // The field moved with version 8 of the ABI, in CUDA 12.8 for Blackwell and 13 for the rest.
  return (header_.e_ident[EI_ABIVERSION] >= 8 ? header_.e_flags >> 8 : header_.e_flags) & 0xff;
}

std::vector<Elf64_Phdr> ElfFile::segments() const {
  std::vector<Elf64_Phdr> all(header_.e_phnum);
  for (size_t i = 0; i < all.size(); ++i)
    all[i] = load<Elf64_Phdr>(image_, header_.e_phoff + i * sizeof(Elf64_Phdr));
  return all;
}

std::optional<SectionIndex> ElfFile::find_section(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? std::nullopt : std::optional(found->second);
}

const Section* ElfFile::section_of(const Symbol& symbol) const {
  const bool defined = symbol.section() != SHN_UNDEF && symbol.section() < sections_.size();
  return defined ? &sections_[symbol.section()] : nullptr;
}

ByteView ElfFile::content(SectionIndex section) const {
  if (const auto found = replaced_.find(section); found != replaced_.end()) return found->second;
  const Elf64_Shdr& header = sections_.at(section).header;
  return has_content(header) ? image_.subspan(header.sh_offset, header.sh_size) : ByteView{};
}

Bytes ElfFile::copy(SectionIndex section) const {
  const ByteView bytes = content(section);
  return {bytes.begin(), bytes.end()};
}

void ElfFile::replace(SectionIndex section, Bytes content) {
  // An empty section shares its offset with its neighbours, so there is no telling which to move.
  if (this->content(section).empty()) {
    ensure(content.empty(), "an empty section cannot grow");
    return;
  }
  replaced_[section] = std::move(content);
}

void ElfFile::set_section_info(SectionIndex section, uint32_t info) {
  sections_.at(section).header.sh_info = info;
}

void ElfFile::set_symbol_size(SymbolIndex symbol, uint64_t size) {
  symbols_.at(symbol).entry.st_size = size;
  write_symbol(symbol);
}

void ElfFile::write_symbol(SymbolIndex symbol) {
  if (!replaced_.contains(symbol_table_)) replace(symbol_table_, copy(symbol_table_));
  store(replaced_[symbol_table_], symbol * sizeof(Elf64_Sym), symbols_[symbol].entry);
}

void ElfFile::collapse(SectionIndex section, uint64_t size) {
  ensure(content(section).empty(), "only uninitialised data collapses");
  sections_[section].header.sh_size = size;
  for (SymbolIndex i = 0; i < symbols_.size(); ++i) {
    Elf64_Sym& entry = symbols_[i].entry;
    if (entry.st_shndx != section) continue;
    entry.st_value = 0;
    entry.st_size = std::min(entry.st_size, size);
    write_symbol(i);
  }
}

void ElfFile::remove(SectionIndex section) {
  by_name_.erase(sections_.at(section).name);
  replaced_.erase(section);
  sections_[section] = {};
}

Bytes ElfFile::serialize() const {
  std::vector<Growth> growths;
  for (const auto& [index, content] : replaced_) {
    const Elf64_Shdr& header = sections_[index].header;
    if (content.size() <= header.sh_size) continue;
    const uint64_t added = content.size() - header.sh_size;
    growths.push_back({header.sh_offset + header.sh_size, added, align_up(added, kGrowthStep)});
  }
  std::ranges::sort(growths, {}, &Growth::old_end);

  Bytes out;
  out.reserve(moved_start(growths, image_.size()));
  auto copied = image_.begin();
  for (const Growth& growth : growths) {
    const auto end = image_.begin() + static_cast<ptrdiff_t>(growth.old_end);
    out.insert(out.end(), copied, end);
    out.resize(out.size() + growth.room);
    copied = end;
  }
  out.insert(out.end(), copied, image_.end());

  Elf64_Ehdr header = header_;
  header.e_shoff = moved_start(growths, header.e_shoff);
  header.e_phoff = moved_start(growths, header.e_phoff);
  while (header.e_shnum > 1 && sections_[header.e_shnum - 1].header.sh_type == SHT_NULL) {
    --header.e_shnum;
  }
  for (SectionIndex i = 0; i < sections_.size(); ++i) {
    Elf64_Shdr section = sections_[i].header;
    section.sh_offset = moved_start(growths, section.sh_offset);
    if (const auto found = replaced_.find(i); found != replaced_.end()) {
      section.sh_size = found->second.size();
      std::ranges::copy(found->second, out.begin() + static_cast<ptrdiff_t>(section.sh_offset));
    }
    store(out, header.e_shoff + i * sizeof section, section);
  }
  for (size_t i = 0; Elf64_Phdr segment : segments()) {
    const uint64_t start = moved_start(growths, segment.p_offset);
    if (segment.p_filesz != 0) {
      const uint64_t size = moved_end(growths, segment.p_offset + segment.p_filesz) - start;
      segment.p_memsz += size - segment.p_filesz;
      segment.p_filesz = size;
    }
    segment.p_offset = start;
    store(out, header.e_phoff + i++ * sizeof segment, segment);
  }
  store(out, 0, header);
  return out;
}

}  // namespace warplens::cubin
