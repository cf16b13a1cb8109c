// Imports the log of `compute-sanitizer --tool racecheck`.
#pragma once

#include "report/report.h"
#include "support/result.h"

namespace warplens::report {

/// One finding for each pair of accesses. A log that is cut short, or that counts races which it
/// does not spell out, also gives an unchecked entry. `file` is for messages.
Result<analysis::Findings> parse_racecheck_log(std::string_view text, const std::string& file);

}  // namespace warplens::report
