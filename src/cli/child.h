// Runs a command and outlives it.
#pragma once

#include <string>
#include <vector>

#include "support/result.h"

namespace warplens::cli {

struct ChildEnd {
  int status = 0;            ///< As in a shell.
  bool interrupted = false;  ///< Whether a signal asked this process to stop.
};

/// Passes signals on to the command. They stay blocked afterwards, so that a second Ctrl-C does not
/// cost the report.
Result<ChildEnd> run_child(std::vector<std::string> command);

}  // namespace warplens::cli
