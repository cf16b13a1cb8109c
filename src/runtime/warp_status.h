// A launch's warps as CUTracer lists them when it suspects a hang.
#pragma once

#include <string>

#include "runtime/launch_watch.h"

namespace warplens::runtime {

struct WarpStatus {
  const trace::KernelInfo& kernel;
  const trace::LaunchInfo& launch;
  WarpCensus census;
  uint64_t now_ns = 0;

  std::string possible_hang_line(uint64_t seconds) const;
  std::string log_lines() const;
  /// One line of BASE_warp_status_summary.ndjson.
  std::string snapshot_line() const;
};

}  // namespace warplens::runtime
