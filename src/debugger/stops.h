// Stops a process through a console, and tells whether the GPU stopped with it.
#pragma once

#include <sys/types.h>

#include "debugger/console.h"

namespace warplens::debugger {

enum class Stop : uint8_t {
  kPrompt,
  /// The driver's debug agent may have given up waiting for the GPU. It reports no error. cuda-gdb
  /// then lists a running kernel in part or not at all, and may not resume what it does not list.
  kLate,
  kProcessEnded,
};

/// Whether a stop, or a failure to stop, took as long as the agent waits.
bool is_late(std::chrono::steady_clock::duration delay);

Result<Stop> attach(Console& console, pid_t pid);

Result<Stop> run_and_stop(Console& console, Milliseconds time);

}  // namespace warplens::debugger
