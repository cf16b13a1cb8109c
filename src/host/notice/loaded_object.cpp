#include "host/notice/loaded_object.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <span>

namespace warplens::notice {
namespace {

template <typename Choose>
bool find_object(LoadedObject& found, Choose is_chosen) {
  auto visit = [&](const dl_phdr_info& info) {
    uintptr_t begin = UINTPTR_MAX, end = 0, dynamic = 0;
    for (const ElfW(Phdr) & segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
      const uintptr_t start = info.dlpi_addr + segment.p_vaddr;
      if (segment.p_type == PT_DYNAMIC) dynamic = start;
      if (segment.p_type != PT_LOAD) continue;
      begin = std::min(begin, start);
      end = std::max(end, start + segment.p_memsz);
    }
    if (!is_chosen(begin, end)) return 0;
    found.path[0] = '\0';
    std::strncat(found.path, info.dlpi_name, sizeof found.path - 1);
    found.begin = begin;
    found.end = end;
    found.bias = info.dlpi_addr;
    found.dynamic = reinterpret_cast<const ElfW(Dyn)*>(dynamic);
    return 1;
  };
  const auto callback = [](dl_phdr_info* info, size_t, void* visitor) {
    return (*static_cast<decltype(visit)*>(visitor))(*info);
  };
  return ::dl_iterate_phdr(callback, &visit) != 0;
}

/// 0 if the dynamic section has no such entry.
uintptr_t dynamic_value(const LoadedObject& object, ElfW(Sxword) tag) {
  for (const ElfW(Dyn)* entry = object.dynamic; entry && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

/// The loader adds the bias to these entries, unless the section is read-only.
template <typename T>
const T* dynamic_table(const LoadedObject& object, ElfW(Sxword) tag) {
  const uintptr_t address = dynamic_value(object, tag);
  if (address == 0) return nullptr;
  return reinterpret_cast<const T*>(address < object.begin ? address + object.bias : address);
}

}  // namespace

bool LoadedObject::find_by_index(size_t index) {
  return find_object(*this, [&](uintptr_t, uintptr_t) { return index-- == 0; });
}

bool LoadedObject::find_by_address(const void* address) {
  const auto wanted = reinterpret_cast<uintptr_t>(address);
  return find_object(*this,
                     [=](uintptr_t low, uintptr_t high) { return low <= wanted && wanted < high; });
}

void* LoadedObject::open() const {
  return ::dlopen(path[0] == '\0' ? nullptr : path, RTLD_LAZY | RTLD_NOLOAD);
}

LoadedObject::Import LoadedObject::find_import(bool (*is_wanted)(const Import& import)) const {
  const auto* symbols = dynamic_table<ElfW(Sym)>(*this, DT_SYMTAB);
  const auto* names = dynamic_table<char>(*this, DT_STRTAB);
  if (symbols == nullptr || names == nullptr) return {};
  for (const auto& [table, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}}) {
    const auto* relocations = dynamic_table<ElfW(Rela)>(*this, table);
    const size_t count = relocations ? dynamic_value(*this, size) / sizeof *relocations : 0;
    // Those that name no symbol come first, and a large library has hundreds of thousands.
    for (size_t i = table == DT_RELA ? dynamic_value(*this, DT_RELACOUNT) : 0; i < count; ++i) {
      const ElfW(Sym)& symbol = symbols[ELF64_R_SYM(relocations[i].r_info)];
      if (symbol.st_shndx != SHN_UNDEF || symbol.st_name == 0) continue;
      Import import{names + symbol.st_name};
      std::memcpy(&import.target, reinterpret_cast<void*>(bias + relocations[i].r_offset),
                  sizeof import.target);
      if (import.target != nullptr && !holds(import.target) && is_wanted(import)) return import;
    }
  }
  return {};
}

}  // namespace warplens::notice
