// The `analyze` group. An analyzer is a file of its own and a row in analyze.cpp.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "trace/read/reader.h"

namespace warplens::cli {

struct AnalyzeOptions {
  std::vector<std::string> paths;  ///< Traces, folders of traces, or "-".
  bool json = false;
  std::string output;  ///< Empty for standard output.
  /// The analyzer's own options that were given, by long name with its dashes. A switch holds "1".
  std::map<std::string, std::string> given;
};

struct AnalyzerOption {
  const char* name;        ///< As "--kernel-hash".
  const char* value_name;  ///< Null for a switch.
  const char* help;
};

struct Analyzer {
  const char* name;
  const char* help;
  int (*run)(const AnalyzeOptions& options);
  std::vector<AnalyzerOption> options = {};  ///< All take --output as well.
  bool reads_traces = true;                  ///< Whether it takes TRACE... and --format.
};

std::span<const Analyzer> analyzers();

int run_analyze_races(const AnalyzeOptions& options);
int run_analyze_deadlock(const AnalyzeOptions& options);
int run_analyze_warps(const AnalyzeOptions& options);

int run_analyze_tma(const AnalyzeOptions& options);
int run_analyze_mma(const AnalyzeOptions& options);
int run_analyze_ipc(const AnalyzeOptions& options);

/// The traces at `paths`, each once, since one that is named twice would double its counts.
Result<std::vector<std::filesystem::path>> distinct_traces(const std::vector<std::string>& paths);

/// Runs it, unless its output would overwrite one of its inputs.
int run_analyzer(const Analyzer& analyzer, const AnalyzeOptions& options);

/// Opens each trace at `paths` for `visit`, then prints the reader's warnings. A trace that fails
/// is reported and does not stop the others. Returns the exit status.
int for_each_trace(const std::vector<std::string>& paths,
                   const std::function<Status(trace::TraceReader&)>& visit);

/// Writes to `output`, creating its folder, or else to standard output. Returns the exit status.
int write_report(const std::string& report, const std::string& output);

}  // namespace warplens::cli
