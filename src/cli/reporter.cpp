#include "cli/reporter.h"

#include "cli/injection.h"
#include "cli/report_delivery.h"
#include "report/racecheck.h"
#include "support/files.h"

namespace warplens::cli {
namespace {

constexpr uint64_t kLargestInputBytes = uint64_t{1} << 30;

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
  WL_TRY(check_delivery(options, inputs));
  return reporter;
}

Result<int> Reporter::deliver(std::optional<int> command_status, int text_stream) const {
  withdraw_assignments();
  report::Document document{.report = collector_.report(),
                            .sought = extras_.sought,
                            .observations = extras_.observations,
                            .traces_json = extras_.traces_json};
  document.report.command_status = command_status;
  document.report.may_be_idle = extras_.may_be_idle;
  report::suppress(suppressions_, document.report);
  return cli::deliver(std::move(document), options_, text_stream, extras_.debugger_evidence);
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
