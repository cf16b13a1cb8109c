// Findings that the user has accepted. docs/findings.md gives the file's format.
#pragma once

#include <span>

#include "report/report.h"
#include "support/result.h"

namespace warplens::report {

/// A finding must match every pattern.
struct Suppression {
  struct Place {
    std::string file;
    std::string line;
  };

  Suppressed origin;
  std::string kind = "*";
  std::string kernel = "*";
  std::vector<Place> places;
};

/// `file` is for messages.
Result<std::vector<Suppression>> parse_suppressions(std::string_view text, const std::string& file);

/// Removes each finding that a rule matches, and lists every rule under `suppressed`.
void suppress(std::span<const Suppression> rules, Report& report);

}  // namespace warplens::report
