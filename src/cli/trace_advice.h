// What `trace` can tell about its command before running it.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "support/result.h"

namespace warplens::cli {

/// For a command that starts with a dash.
Error stray_option(const std::string& word);

struct Unrunnable {
  Error error;
  int status = 0;  ///< As in a shell: 126, or 127 if it was not found.
};

/// Why `program` could not be run, going by errno.
Unrunnable unrunnable(const std::string& program);

/// Looks for it as execvp would.
std::optional<Unrunnable> check_runnable(const std::string& program);

/// A warning, if the command goes through a launcher that drops the tracer's variables.
std::optional<std::string> scrubbing_launcher(std::span<const std::string> command);

}  // namespace warplens::cli
