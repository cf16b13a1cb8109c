// A report for people.
#pragma once

#include "report/document.h"
#include "report/source_files.h"

namespace warplens::report {

/// Quotes the source files that exist. Harmless findings are only counted, unless `verbose`. It
/// ends with the verdict, and then any opinion_text().
std::string document_text(const Document& document, bool verbose);
std::string report_text(const Report& report, bool verbose, std::string_view sought = kRaces);
std::string opinion_text(const Opinion& opinion);
std::string verdict_line(const Report& report, std::string_view sought = kRaces);

/// Of severity `info`, and no wait that is stuck behind another, which is part of a hang's story.
bool is_harmless(const Finding& finding);

// Parts of the text, for other formats to quote.

/// The findings of kind `hang`, with no verdict.
std::string hangs_text(const std::vector<Finding>& findings);
std::string finding_text(const Finding& finding, SourceFiles& sources);
/// A finding's sides, their overlap and their last ordering.
std::string details_text(const Finding& finding, SourceFiles& sources);
/// "Seen 3 times; ...", with no newline. Empty if that is not known.
std::string occurrences_text(const Finding& finding);
std::string reproduction_text(const Reproduction& reproduction, SourceFiles& sources);
/// What was unchecked, skipped, suppressed or hidden.
std::string omissions_text(const Report& report, bool verbose);

}  // namespace warplens::report
