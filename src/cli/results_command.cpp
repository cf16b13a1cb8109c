#include <unistd.h>

#include "cli/reporter.h"
#include "cli/root_command.h"
#include "cli/setters.h"
#include "report/read/journals.h"

namespace warplens::cli {
namespace {

struct ResultsOptions {
  std::filesystem::path folder;
  bool allows_no_kernel = false;
  ReportOptions report;
};

Result<int> show(const ResultsOptions& options) {
  if (!std::filesystem::is_directory(options.folder)) {
    return Error{options.folder.native() + " is not a folder",
                 "give the one that was named when the region's process was ended"};
  }
  WL_ASSIGN(Reporter reporter, Reporter::open(options.report, {}));
  report::read_journals(options.folder, reporter.collector());
  if (!options.allows_no_kernel) report::note_if_idle(reporter.collector(), "the region");
  reporter.describe({.may_be_idle = options.allows_no_kernel});
  return reporter.deliver(std::nullopt, STDOUT_FILENO);
}

}  // namespace

Command results_command() {
  const auto options = std::make_shared<ResultsOptions>();
  Command command{
      .name = "results",
      .help = "Report what a region of Python or pytest has found",
      .examples = {"warplens results /tmp/warplens-check-k2x9"},
      .footer = "Exit status: 0 clean, 1 findings, 2 bad usage, 3 not all was checked",
      .options = {{"DIR", "DIR", "The region's folder", path_setter(options->folder), true},
                  {"--allow-no-kernel", "", "A region with no checked launch can be clean",
                   switch_setter(options->allows_no_kernel)}},
      .run = [=](const std::vector<std::string>&) {
        return status_of([&] { return show(*options); });
      }};
  add_report_options(command, options->report, Findings::kRaces);
  return command;
}

}  // namespace warplens::cli
