// The flags of every command that reports findings: check, hang, analyze data-race and deadlock.
#pragma once

#include "cli/command.h"

namespace warplens::cli {

struct ReportOptions {
  bool json = false;
  std::string output;
  std::string suppressions;
  std::string sanitizer_log;
  bool verbose = false;
};

/// Only races can be suppressed, merged with racecheck's or of severity info.
enum class Findings : bool { kHangs, kRaces };

/// Appends the flags, which write to `report`.
void add_report_options(Command& command, ReportOptions& report, Findings findings);

}  // namespace warplens::cli
