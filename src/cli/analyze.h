// The `analyze` group. An analyzer is a file of its own and an entry in analyze_command().
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/commands.h"
#include "trace/read/reader.h"

namespace warplens::cli {

Command analyze_all_command();
Command analyze_races_command();
Command analyze_deadlock_command();
Command analyze_warps_command();
Command analyze_tma_command();
Command analyze_mma_command();
Command analyze_ipc_command();

/// With `all` put into a bare `analyze TRACE`.
std::vector<std::string> with_implied_analyzer(std::vector<std::string> arguments);

struct AnalyzeOptions {
  std::vector<std::string> paths;  ///< Traces, folders of traces, or "-".
  bool json = false;
  std::string output;  ///< Empty for standard output.
};

/// Completes `command` as an analyzer that takes traces, --format and --output.
Command trace_analyzer(Command command, int (*run)(const AnalyzeOptions& options));

/// The positional TRACE...
Option traces_option(std::vector<std::string>& paths);

/// The traces at `paths`, each once, since one that is named twice would double its counts.
Result<std::vector<std::filesystem::path>> distinct_traces(const std::vector<std::string>& paths);

/// Opens each trace at `paths` for `visit`, then prints the reader's warnings. A trace that fails
/// is reported and does not stop the others. Returns the exit status.
int for_each_trace(const std::vector<std::string>& paths,
                   const std::function<Status(trace::TraceReader&)>& visit);

/// Writes to `output`, creating its folder, or else to standard output. Returns the exit status.
int write_report(const std::string& report, const std::string& output);

}  // namespace warplens::cli
