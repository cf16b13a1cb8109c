// The whole investigation: check, the debugger if that stalls, reproduce, stress and reduce.
#pragma once

#include "campaign/listener.h"
#include "campaign/target.h"
#include "report/document.h"

namespace warplens::campaign {

struct DiagnoseOptions {
  Target checked;
  Target provoked;             ///< Tells a failure. The same command, unless a unit has an oracle.
  bool always_stress = false;  ///< Even if the check was clean.
  std::filesystem::path warplens;  ///< This program.
  std::filesystem::path folder;    ///< Absolute. Keeps each step's files.
  std::chrono::milliseconds budget = std::chrono::seconds(60);  ///< For reproduce.
  size_t trials = 10;
  std::string suppressions;
  std::filesystem::path sanitizer;  ///< If set, its racecheck runs too.
};

struct Diagnosis {
  report::Document document;
  /// Each step that ran, with its report: "check", "hang", "reproduce", "stress" or "reduce".
  std::vector<std::pair<std::string, std::filesystem::path>> steps;
};

/// Fails only if the check gives no report. A later step that fails leaves a note.
Result<Diagnosis> diagnose(const DiagnoseOptions& options, Runner& runner,
                           const Listener& listener);

}  // namespace warplens::campaign
