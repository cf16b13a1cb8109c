#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "sass/disassembler.h"

namespace warplens::runtime {

struct CacheOptions {
  std::filesystem::path folder;
  std::string tool_identity;  ///< Changes whenever the tool's output might.
  uint64_t max_bytes = uint64_t{512} << 20;
};

/// A program's path, size and modification time.
std::string identity_of(const std::filesystem::path& tool);

/// Keeps listings on disk, keyed by content, and evicts the least recently used. Several processes
/// may share the folder. A damaged entry or an unwritable folder only costs time.
sass::Disassembler with_disk_cache(sass::Disassembler disassembler, CacheOptions options);

}  // namespace warplens::runtime
