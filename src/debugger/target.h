// What /proc says about a process that is to be examined.
#pragma once

#include <sys/types.h>

#include <string>

#include "support/result.h"

namespace warplens::debugger {

struct Target {
  bool is_stopped = false;
  pid_t tracer = 0;
  bool uses_gpu = false;
  size_t mapped_files = 0;  ///< Mappings of libraries and devices.
  /// A library that the driver injects, under which an attach can kill the process.
  std::string injection;

  bool runs_under_warplens() const { return injection.ends_with("libwarplens.so"); }
};

Result<Target> describe_target(pid_t pid);
Error no_permission(pid_t pid);

bool exists(pid_t pid);
bool is_stopped(pid_t pid);
/// cuda-gdb and its helper, which the driver starts from the examined process.
bool belongs_to_debugger(pid_t pid);
bool maps_for_host(pid_t pid, uint64_t address);

}  // namespace warplens::debugger
