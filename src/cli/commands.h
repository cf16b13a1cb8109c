// The subcommands. main.cpp parses the command line into these options, so that CLI11 is compiled
// once; each command has a file of its own and returns the exit status.
#pragma once

#include <map>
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

}  // namespace warplens::cli
