// The program and its libraries, as the loader has mapped them.
#pragma once

#include <link.h>

#include <climits>
#include <cstdint>

namespace warplens::notice {

/// A copy, since dlopen must not be called while the loader lists its objects.
struct LoadedObject {
  char path[PATH_MAX] = "";  ///< Empty for the program.
  uintptr_t begin = 0;
  uintptr_t end = 0;
  uintptr_t bias = 0;  ///< What was added to the addresses in its file.
  const ElfW(Dyn) * dynamic = nullptr;

  /// These return whether there is such an object. If not, this one stays as it was.
  bool find_by_index(size_t index);
  bool find_by_address(const void* address);

  bool holds(const void* address) const {
    return begin <= reinterpret_cast<uintptr_t>(address) &&
           reinterpret_cast<uintptr_t>(address) < end;
  }

  /// A handle for dlsym and dlclose, or null. It loads nothing, and makes nothing global.
  void* open() const;

  struct Import {
    const char* name = nullptr;
    const void* target = nullptr;
  };
  /// The first symbol that `is_wanted`, of those that the loader has bound to another object.
  Import find_import(bool (*is_wanted)(const Import& import)) const;
};

}  // namespace warplens::notice
