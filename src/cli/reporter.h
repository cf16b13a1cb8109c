// Collects a command's findings, applies the options of a report to them, and delivers it.
#pragma once

#include <functional>

#include "cli/commands.h"
#include "cli/report_options.h"
#include "report/collector.h"
#include "report/suppressions.h"

namespace warplens::cli {

class Reporter {
 public:
  /// Reads the files that the options name and tries the output, so that a mistake shows at once.
  static Result<Reporter> open(const ReportOptions& options, std::vector<std::string> inputs);

  report::Collector& collector() { return collector_; }

  /// What a command adds to the common report.
  struct Extras {
    std::string sought = "races";
    std::string observations;
    std::string traces_json;
    std::string debugger_evidence;
    bool may_be_idle = false;  ///< A run in which no launch was seen can still be clean.
  };
  void describe(Extras extras) { extras_ = std::move(extras); }

  /// Returns the exit status. Text with no file to go to goes to `text_stream`.
  Result<int> deliver(std::optional<int> command_status, int text_stream) const;

 private:
  ReportOptions options_;
  Extras extras_;
  std::vector<report::Suppression> suppressions_;
  report::Collector collector_;
};

/// Any failure becomes status 2, since 1 would mean findings.
int status_of(const std::function<Result<int>()>& command);

}  // namespace warplens::cli
