#include "report/report.h"

#include <algorithm>

namespace warplens::report {

uint64_t Report::count(Severity severity) const {
  return std::ranges::count(findings, severity, &Finding::severity);
}

uint64_t Report::count(std::string_view kind) const {
  return std::ranges::count(findings, kind, &Finding::kind);
}

ExitStatus Report::exit_status() const {
  if (count(Severity::kError) + count(Severity::kWarning) > 0) return ExitStatus::kFindings;
  if (command_status.value_or(0) != 0) return ExitStatus::kCommandFailed;
  const bool has_looked = launches > 0 || (may_be_idle && findings.empty());
  return unchecked.empty() && has_looked ? ExitStatus::kClean : ExitStatus::kUnchecked;
}

std::string_view severity_name(Severity severity) {
  if (severity == Severity::kError) return "error";
  return severity == Severity::kWarning ? "warning" : "info";
}

std::string_view kind_in_any_order(std::string_view kind) {
  return kind == analysis::kind::kWriteAfterRead ? analysis::kind::kReadAfterWrite : kind;
}

}  // namespace warplens::report
