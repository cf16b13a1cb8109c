// Pays for nvdisasm's start-up once, and not for every function. server/preload.cpp says how.
#pragma once

#include <chrono>
#include <filesystem>
#include <string_view>

#include "sass/disassembler.h"

namespace warplens::sass {

inline constexpr std::string_view kServerLibraryName = "libwarplens-nvdisasm.so";

struct ResidentOptions {
  std::filesystem::path tool;
  std::filesystem::path library;                                  ///< Absolute.
  std::chrono::milliseconds idle = std::chrono::seconds(20);      ///< Then the server ends.
  std::chrono::milliseconds patience = std::chrono::seconds(60);  ///< For one answer.
};

/// Starts a server when it is first asked. That is nobody's child, holds none of this process's
/// files, and ends with the last copy of the result or with the process. Whatever a server fails
/// to list, for any reason, goes to `fallback`.
Disassembler resident_nvdisasm(ResidentOptions options, Disassembler fallback);

}  // namespace warplens::sass
