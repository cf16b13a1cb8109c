// What `trace` and `check` can tell about their command before running it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/result.h"

namespace warplens::cli {

struct Unrunnable {
  Error error;
  int status = 0;  ///< 2 for bad usage, or as in a shell: 126, or 127 if it was not found.
};

/// Why `program` could not be run, going by errno.
Unrunnable unrunnable(const std::string& program);

/// Looks for its program as execvp would. `subcommand` is "trace" or "check".
std::optional<Unrunnable> why_unrunnable(std::string_view subcommand,
                                         std::span<const std::string> command);

/// The words that name ordinary files, and the program as PATH finds it.
std::vector<std::string> files_named_by(std::span<const std::string> command);

/// A warning, if the command goes through a launcher that drops the tracer's variables.
std::optional<std::string> scrubbing_launcher(std::span<const std::string> command);

}  // namespace warplens::cli
