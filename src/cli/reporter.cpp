#include "cli/reporter.h"

#include <unistd.h>

#include "cli/output_file.h"
#include "query/value_text.h"
#include "report/json.h"
#include "report/racecheck.h"
#include "report/text.h"
#include "support/files.h"

namespace warplens::cli {
namespace {

constexpr uint64_t kLargestInputBytes = uint64_t{1} << 30;

bool names_a_file(const std::string& output) { return !output.empty() && output != "-"; }

}  // namespace

Result<Reporter> Reporter::open(const ReportOptions& options, std::vector<std::string> inputs) {
  Reporter reporter;
  reporter.options_ = options;
  if (!options.suppressions.empty()) {
    WL_ASSIGN(const Bytes text, read_file(options.suppressions, kLargestInputBytes));
    WL_ASSIGN(reporter.suppressions_,
              report::parse_suppressions(text_of(text), options.suppressions));
    inputs.push_back(options.suppressions);
  }
  if (!options.sanitizer_log.empty()) {
    WL_ASSIGN(const Bytes text, read_file(options.sanitizer_log, kLargestInputBytes));
    WL_ASSIGN(auto found, report::parse_racecheck_log(text_of(text), options.sanitizer_log));
    reporter.collector_.add(std::move(found));
    inputs.push_back(options.sanitizer_log);
  }
  if (names_a_file(options.output)) {
    WL_TRY(check_not_an_input(options.output, inputs));
    WL_TRY(check_writable(options.output));
  }
  return reporter;
}

Result<int> Reporter::deliver(std::optional<int> command_status, int text_stream) const {
  report::Report report = collector_.report();
  report.command_status = command_status;
  report::suppress(suppressions_, report);
  const bool is_idle = extras_.may_be_idle && report.launches == 0 && report.findings.empty() &&
                       report.unchecked.empty() && command_status.value_or(0) == 0;
  const std::string idle_line = "warplens: clean: no " + extras_.sought + '\n';
  const auto text = [&] {
    if (is_idle) return extras_.text + idle_line;
    return extras_.text + report::report_text(report, options_.verbose, extras_.sought);
  };
  const auto json = [&] {
    std::string object = report::report_json(report);
    if (!extras_.json_keys.empty()) object.insert(object.size() - 1, "," + extras_.json_keys);
    return query::indented(object) + '\n';
  };
  const std::string content = options_.json ? json() : text();
  std::string summary = is_idle ? idle_line : report::verdict_line(report, extras_.sought);
  if (names_a_file(options_.output)) {
    if (const Status written = write_output_file(options_.output, bytes_of(content));
        !written.ok()) {
      // The run may have taken hours.
      write_all(STDERR_FILENO, bytes_of(text()));
      return written.error();
    }
    summary = "Output written to " + printable(options_.output) + '\n' + summary;
  } else {
    const int stream = options_.json || !options_.output.empty() ? STDOUT_FILENO : text_stream;
    if (!write_all(stream, bytes_of(content))) return file_error("write", "the report");
    if (!options_.json) summary.clear();
  }
  write_all(STDERR_FILENO, bytes_of(summary));
  return static_cast<int>(is_idle ? report::ExitStatus::kClean : report.exit_status());
}

int status_of(const std::function<Result<int>()>& command) {
  try {
    const Result<int> status = command();
    return status.ok() ? *status : fail(status.error(), kExitUsage);
  } catch (const std::exception& error) {
    return fail({error.what()}, kExitUsage);
  }
}

}  // namespace warplens::cli
