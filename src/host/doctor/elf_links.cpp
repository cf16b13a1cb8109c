#include "host/doctor/elf_links.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <memory>

#include "support/bytes.h"
#include "support/file_descriptor.h"

namespace warplens::doctor {
namespace {

#ifdef __aarch64__
constexpr uint32_t kNativeMachine = EM_AARCH64;
#else
constexpr uint32_t kNativeMachine = EM_X86_64;
#endif

constexpr size_t kLongestString = 16 << 10;
constexpr size_t kMostNames = 4096;

Error damaged() { return {"a damaged or cut-off ELF file"}; }

template <typename Entry>
Result<std::vector<Entry>> table_at(ByteView file, uint64_t offset, uint64_t count) {
  constexpr uint64_t kMostEntries = 1 << 20;
  if (count > kMostEntries || !contains(file, offset, count * sizeof(Entry))) return damaged();
  std::vector<Entry> entries(count);
  if (count > 0) std::memcpy(entries.data(), file.data() + offset, count * sizeof(Entry));
  return entries;
}

Result<std::string_view> string_at(ByteView file, uint64_t table, uint64_t index) {
  if (!contains(file, table, index)) return damaged();
  const std::string_view rest = text_of(file).substr(table + index, kLongestString);
  const size_t end = rest.find('\0');
  if (end == rest.npos) return damaged();
  return rest.substr(0, end);
}

/// Goes by segments, as the loader does: a stripped program may have no sections.
Status read_dynamic(ByteView file, const Elf64_Ehdr& header, ElfLinks& links) {
  WL_ASSIGN(const auto segments, table_at<Elf64_Phdr>(file, header.e_phoff, header.e_phnum));
  const Elf64_Phdr* dynamic = nullptr;
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_DYNAMIC) dynamic = &segment;
    if (segment.p_type == PT_LOAD && !contains(file, segment.p_offset, segment.p_filesz)) {
      return damaged();
    }
  }
  if (!dynamic) return {};
  WL_ASSIGN(const auto entries,
            table_at<Elf64_Dyn>(file, dynamic->p_offset, dynamic->p_filesz / sizeof(Elf64_Dyn)));
  if (entries.size() > kMostNames) return damaged();
  uint64_t address = 0;
  for (const Elf64_Dyn& entry : entries) {
    if (entry.d_tag == DT_STRTAB) address = entry.d_un.d_ptr;
  }
  uint64_t strings = UINT64_MAX;
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
      strings = address - segment.p_vaddr + segment.p_offset;
    }
  }
  for (const Elf64_Dyn& entry : entries) {
    const Elf64_Sxword tag = entry.d_tag;
    if (tag == DT_NULL) break;
    if (tag != DT_NEEDED && tag != DT_SONAME && tag != DT_RPATH && tag != DT_RUNPATH) continue;
    WL_ASSIGN(const std::string_view text, string_at(file, strings, entry.d_un.d_val));
    if (tag == DT_NEEDED) links.needed.emplace_back(text);
    if (tag == DT_SONAME) links.soname = text;
    if (tag == DT_RUNPATH || (tag == DT_RPATH && links.run_path.empty())) links.run_path = text;
    if (tag == DT_RUNPATH) links.yields_to_library_path = true;
  }
  return {};
}

Status read_exports(ByteView file, const Elf64_Ehdr& header, ElfLinks& links) {
  WL_ASSIGN(const auto sections, table_at<Elf64_Shdr>(file, header.e_shoff, header.e_shnum));
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_DYNSYM || section.sh_link >= sections.size()) continue;
    WL_ASSIGN(const auto symbols,
              table_at<Elf64_Sym>(file, section.sh_offset, section.sh_size / sizeof(Elf64_Sym)));
    for (const Elf64_Sym& symbol : symbols) {
      if (symbol.st_shndx == SHN_UNDEF || links.cupti_api.size() == kMostNames) continue;
      WL_ASSIGN(const std::string_view name,
                string_at(file, sections[section.sh_link].sh_offset, symbol.st_name));
      if (name.starts_with("cupti")) links.cupti_api.emplace(name);
    }
    break;
  }
  return {};
}

Result<ElfLinks> parse(ByteView file) {
  if (!text_of(file).starts_with(ELFMAG)) return Error{"not an ELF file"};
  if (file.size() < sizeof(Elf64_Ehdr)) return damaged();
  const auto header = load<Elf64_Ehdr>(file, 0);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB) {
    return Error{"built for another architecture (not 64-bit little-endian)"};
  }
  ElfLinks links{.is_native = header.e_machine == kNativeMachine, .machine = header.e_machine};
  WL_TRY(read_dynamic(file, header, links));
  if (!read_exports(file, header, links).ok()) links.cupti_api.clear();  // The loader needs none.
  return links;
}

}  // namespace

Result<ElfLinks> read_elf_links(const std::filesystem::path& path) {
  const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!file.valid() || ::fstat(file.get(), &status) != 0) return Error{std::strerror(errno)};
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return Error{"not an ELF file"};

  // A framework's library can be gigabytes, of which a few pages are read.
  const auto size = static_cast<size_t>(status.st_size);
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) return Error{std::strerror(errno)};
  const auto unmap = [size](void* mapping) { ::munmap(mapping, size); };
  const std::unique_ptr<void, decltype(unmap)> mapping(start, unmap);
  return parse({static_cast<const uint8_t*>(start), size});
}

}  // namespace warplens::doctor
