// Runs a command and outlives it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/result.h"

namespace warplens::cli {

struct ChildEnd {
  int status = 0;            ///< As in a shell.
  bool interrupted = false;  ///< Whether a signal asked this process to stop.
  bool was_ended = false;    ///< By this process, so that `status` means nothing.
};

/// Passes signals on to the command. They stay blocked afterwards, so that a second Ctrl-C does not
/// cost the report. Once `should_end` holds, the command and all that it has started are ended.
Result<ChildEnd> run_child(std::vector<std::string> command,
                           const std::function<bool()>& should_end = nullptr);

}  // namespace warplens::cli
