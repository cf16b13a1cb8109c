// Samples as NDJSON in CUTracer's debugger format. docs/debugger.md describes it.
#pragma once

#include "debugger/examination.h"

namespace warplens::debugger {

std::string records_text(std::span<const Examination> examinations);

/// Looks only at the start of the file.
bool is_debugger_trace(const std::filesystem::path& path);

/// One examination for each process. Ours give the verdict that `hang` gave. CUTracer's lack the
/// kernel's code, so they show where warps stay but no cause.
Result<std::vector<Examination>> read_records(const std::filesystem::path& path);

}  // namespace warplens::debugger
