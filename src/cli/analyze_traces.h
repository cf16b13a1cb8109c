// Looks for races, hangs or both in saved traces, reading each once.
#pragma once

#include <filesystem>
#include <span>

#include "analysis/race/checker.h"
#include "cli/reporter.h"

namespace warplens::cli {

/// `sought` is one of Document's. Returns whether every trace could be read.
bool analyze_traces(std::span<const std::filesystem::path> traces, std::string_view sought,
                    const analysis::race::CheckOptions& options, Reporter& reporter);

}  // namespace warplens::cli
