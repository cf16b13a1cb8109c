// The subcommands. main.cpp parses the command line into these options, so that CLI11 is compiled
// once; each command has a file of its own and returns the exit status.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/result.h"

namespace warplens::cli {

inline constexpr int kExitFailure = 1;
inline constexpr int kExitUsage = 2;

/// Prints "Error: ..." and returns `status`.
int fail(const Error& error, int status = kExitFailure);
void warn(const std::string& warning);

/// Text from a file, with the control characters that a terminal would obey replaced.
std::string printable(std::string text);

struct TraceOptions {
  std::map<std::string, std::string> settings;  ///< By variable; only those that were given.
  std::string library;
  std::vector<std::string> command;
};
/// Returns only if the command could not be started.
int run_trace(const TraceOptions& options);

struct ReportOptions {
  bool json = false;
  std::string output;
  std::string suppressions;
  std::string sanitizer_log;
  bool verbose = false;
};

inline constexpr const char* kSuppressHelp = "Hide the findings that this file's lines match";
inline constexpr const char* kSanitizerLogHelp = "Merge the findings of a racecheck log";
inline constexpr const char* kVerboseHelp = "Also show the findings of severity info";

struct CheckOptions {
  TraceOptions run;
  ReportOptions report;
};
int run_check(const CheckOptions& options);

struct HangOptions {
  std::vector<int> pids;
  std::optional<uint32_t> after_s;
  std::vector<std::string> command;
  std::string core;
  std::string records;
  std::string dialogues;
  uint32_t timeout_s = 60;
  ReportOptions report;
};
int run_hang(const HangOptions& options);

struct InstrumentOptions {
  std::string cubin;
  std::string modes;
  std::string kernel_filters;
  std::string output;
};
int run_instrument(const InstrumentOptions& options);

struct ConvertOptions {
  std::string input;
  std::string output;
  std::string format;
  int zstd_level = 0;
};
int run_convert(const ConvertOptions& options);

struct InfoOptions {
  std::vector<std::string> paths;
  bool json = false;
  size_t top = 10;
};
int run_info(const InfoOptions& options);

struct QueryOptions {
  std::string trace;
  int64_t head = 10;
  std::optional<int64_t> tail;
  bool all = false;
  std::vector<std::string> filters;
  std::string format = "table";
  std::string fields;
  bool no_header = false;
  bool source = false;
  std::string group_by;
  bool count = false;
  std::optional<int64_t> top;
  std::string output;
  bool compress = false;
};
int run_query(const QueryOptions& options);

struct ValidateOptions {
  std::string trace;
  std::string format = "auto";
  bool quiet = false;
  bool json = false;
  bool verbose = false;
};
int run_validate(const ValidateOptions& options);

struct CompareOptions {
  std::string text_trace;
  std::string json_trace;
  bool quiet = false;
  bool json = false;
};
int run_compare(const CompareOptions& options);

struct SassOptions {
  std::string cubin;
  std::string output;
  bool no_source_info = false;
  bool no_line_info = false;
  bool to_stdout = false;
  uint32_t timeout_s = 60;
};
int run_sass(const SassOptions& options);

}  // namespace warplens::cli
