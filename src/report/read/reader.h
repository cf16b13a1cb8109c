// Reads the JSON that json.h writes.
#pragma once

#include <filesystem>

#include "report/report.h"
#include "support/result.h"

namespace warplens::report {

/// Needs only `unchecked`, and `findings` with their kind, severity, kernel, message and locations.
/// Unknown keys are passed over.
Result<Report> parse_report(std::string_view json);

Result<Report> read_report(const std::filesystem::path& path);

}  // namespace warplens::report
