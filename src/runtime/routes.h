// The table of driver calls that we watch.
#pragma once

#include <functional>
#include <vector>

#include "runtime/api_call.h"
#include "runtime/graphs.h"
#include "runtime/tracer.h"

namespace warplens::runtime {

struct Route {
  std::function<void(ApiCall&)> on_entry;
  bool per_thread_default = false;
  bool synchronizes = false;  ///< When it returns, the program may know that a kernel has ended.
};

/// Indexed by CUPTI's callback id.
std::vector<Route> make_routes(Tracer& tracer, Graphs& graphs);

}  // namespace warplens::runtime
