// The host's call stack at a launch.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "trace/settings.h"

namespace warplens::runtime {

struct CallStack {
  std::vector<std::string> frames;  ///< Empty when there is no stack.
  std::string source;

  /// CUTracer's `callstack_id`.
  uint64_t id() const;
};

/// Of the calling thread, which must hold none of the runtime's locks.
CallStack take_call_stack(trace::StackMode mode);

}  // namespace warplens::runtime
