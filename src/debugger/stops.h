// Stops a process through a console, and tells whether the GPU stopped with it.
#pragma once

#include <sys/types.h>

#include "debugger/console.h"

namespace warplens::debugger {

struct Stop {
  Status status;
  /// The driver's debug agent may have given up waiting for the GPU. It reports no error. cuda-gdb
  /// then lists a running kernel in part or not at all, and may not resume what it does not list.
  /// A failure can be late too.
  bool is_late = false;
  bool has_process_ended = false;
};

Stop attach(Console& console, pid_t pid);

Stop run_and_stop(Console& console, Milliseconds time);

}  // namespace warplens::debugger
