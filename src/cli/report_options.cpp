#include "cli/report_options.h"

#include "cli/setters.h"

namespace warplens::cli {

void add_report_options(Command& command, ReportOptions& report, Findings findings) {
  std::vector<Option>& options = command.options;
  const auto set_format = [&](const std::string& format) {
    report.json = format == "json";
    return Status();
  };
  options.push_back({.flags = "-f,--format",
                     .value_name = "TEXT",
                     .help = "text by default",
                     .set = set_format,
                     .choices = {"text", "json"}});
  options.push_back(
      {"-o,--output", "FILE", "Write the report to a file", text_setter(report.output)});
  if (findings == Findings::kHangs) return;
  options.push_back({"--suppress", "FILE", "Hide the findings that this file's lines match",
                     text_setter(report.suppressions)});
  options.push_back({"--sanitizer-log", "FILE", "Merge the findings of a racecheck log",
                     file_name_setter(report.sanitizer_log)});
  options.push_back({"-v,--verbose", "", "Also show the findings of severity info",
                     switch_setter(report.verbose)});
}

}  // namespace warplens::cli
