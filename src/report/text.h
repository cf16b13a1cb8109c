// A report for people.
#pragma once

#include "report/report.h"

namespace warplens::report {

/// Quotes the source files that exist. Findings of severity `info` are only counted, unless
/// `verbose`.
std::string report_text(const Report& report, bool verbose, std::string_view sought = "races");

/// The last line of that text.
std::string verdict_line(const Report& report, std::string_view sought = "races");

/// The findings of kind `hang`, with no verdict.
std::string hangs_text(const std::vector<Finding>& findings);

}  // namespace warplens::report
