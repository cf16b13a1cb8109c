// Where each instruction of a trace comes from.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "support/result.h"
#include "trace/record.h"

namespace warplens::query {

/// Both as JSON. Empty where there is no line information.
struct SourceLine {
  std::string file;
  std::string line;
};

/// By opcode_id; empty if no instruction has a line.
using SourceLines = std::vector<SourceLine>;

SourceLines source_lines_of(const trace::KernelInfo& kernel);

/// For a trace that has no lines of its own. The cubin is looked for beside the trace, and then
/// where the trace says it was dumped. Empty if it is in neither place.
Result<SourceLines> source_lines_from_cubin(const trace::KernelInfo& kernel,
                                            const std::filesystem::path& cubin,
                                            const std::filesystem::path& trace);

}  // namespace warplens::query
