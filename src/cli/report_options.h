// The flags of every command that reports findings.
#pragma once

#include "cli/command.h"
#include "report/ai/options.h"
#include "report/render.h"

namespace warplens::cli {

struct ReportOptions {
  std::optional<report::Format> format;  ///< By default, as the suffix of `output` says.
  std::string output;
  std::string suppressions;
  std::string sanitizer_log;
  bool verbose = false;
  report::ai::Options ai;
};

/// Only races can be suppressed, merged with racecheck's or of severity info. Saved findings are
/// past suppressing and merging.
enum class Findings : uint8_t { kHangs, kRaces, kSaved };

/// Appends the flags, which write to `report`.
void add_report_options(Command& command, ReportOptions& report, Findings findings);

}  // namespace warplens::cli
