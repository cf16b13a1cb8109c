// A report as JSON. schemas/findings.schema.json defines the keys.
#pragma once

#include "report/report.h"

namespace warplens::report {

/// Rises only when a key changes its meaning. New keys do not count.
inline constexpr uint64_t kFormatVersion = 1;

/// Each is one line, with no newline.
std::string report_json(const Report& report);
std::string finding_json(const Finding& finding);

}  // namespace warplens::report
