// The tree of commands. A new one is a *_command.cpp, a line here and one in root_command.cpp.
#pragma once

#include "cli/command.h"

namespace warplens::cli {

/// `warplens` itself. Each call gives commands whose options are at their defaults.
Command root_command();

Command analyze_command();
Command check_command();
Command compare_command();
Command completion_command();
Command convert_command();
Command export_command();
Command hang_command();
Command info_command();
Command instrument_command();
Command query_command();
Command report_command();
Command results_command();
Command sanitizer_command();
Command report_command();
Command sass_command();
Command trace_command();
Command validate_command();

}  // namespace warplens::cli
