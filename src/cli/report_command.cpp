#include <unistd.h>

#include "cli/report_delivery.h"
#include "cli/reporter.h"
#include "cli/root_command.h"
#include "cli/setters.h"
#include "report/read/document_reader.h"

namespace warplens::cli {
namespace {

struct SavedOptions {
  std::string file;
  ReportOptions report;
};

Result<int> render_again(const SavedOptions& options) {
  WL_TRY(check_delivery(options.report, {&options.file, 1}));
  WL_ASSIGN(report::Document document,
            report::read_document(options.file == "-" ? "/dev/stdin" : options.file));
  WL_TRY(deliver(std::move(document), options.report, STDOUT_FILENO));
  return 0;
}

}  // namespace

Command report_command() {
  const auto options = std::make_shared<SavedOptions>();
  Command command{
      .name = "report",
      .help = "Write saved findings as text, JSON, Markdown, SARIF or HTML",
      .examples = {"warplens report races.json -o races.html"},
      .footer = "Exit status: 0 written, whatever the findings are; 2 bad usage or input",
      .options = {{.flags = "FINDINGS",
                   .value_name = "FILE",
                   .help = "A report in JSON, or -",
                   .set = file_name_setter(options->file),
                   .is_required = true}},
      .refuses_repeats = true,
      .run = [=](const auto&) { return status_of([&] { return render_again(*options); }); }};
  add_report_options(command, options->report, Findings::kSaved);
  return command;
}

}  // namespace warplens::cli
