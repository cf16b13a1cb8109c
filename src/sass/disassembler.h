#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "sass/arch.h"
#include "support/bytes.h"
#include "support/result.h"

namespace warplens::sass {

/// Gives nvdisasm's listing of raw code. The listing depends on nothing but the two arguments and
/// the tool, and making it is the slow part of a rewrite, so it is the thing to cache. It may be
/// called from several threads at once.
using Disassembler = std::function<Result<std::string>(const Arch& arch, ByteView code)>;

std::vector<std::string> nvdisasm_command(const std::filesystem::path& tool, const Arch& arch,
                                          const std::string& input);

/// Runs the tool anew for each listing.
Disassembler nvdisasm_at(std::filesystem::path tool);

}  // namespace warplens::sass
