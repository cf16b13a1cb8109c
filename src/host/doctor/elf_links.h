// What a program or shared library tells the loader, read without loading it.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "support/result.h"

namespace warplens::doctor {

struct ElfLinks {
  bool is_native = false;  ///< Built for this processor.
  uint32_t machine = 0;
  std::string soname;
  std::vector<std::string> needed;
  std::string run_path;                 ///< RUNPATH, or else RPATH.
  bool yields_to_library_path = false;  ///< LD_LIBRARY_PATH precedes a RUNPATH, but not an RPATH.
  std::set<std::string> cupti_api;      ///< The names that it exports and that start with "cupti".
};

/// Errors do not repeat the path.
Result<ElfLinks> read_elf_links(const std::filesystem::path& path);

}  // namespace warplens::doctor
