// From a finished document to its file or stream, with a model's opinion if one is asked for.
#pragma once

#include <span>

#include "cli/report_options.h"

namespace warplens::cli {

/// Call it before a long run. Fails if the output cannot be written or is one of `inputs`, and
/// warns if --ai will find no model.
Status check_delivery(const ReportOptions& options, std::span<const std::string> inputs);

/// Returns the exit status, which a model never changes. Text with no file to go to goes to
/// `text_stream`. Only a model sees `debugger_evidence`.
Result<int> deliver(report::Document document, const ReportOptions& options, int text_stream,
                    std::string_view debugger_evidence = {});

}  // namespace warplens::cli
