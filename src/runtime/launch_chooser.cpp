#include "runtime/launch_chooser.h"

#include <fmt/format.h>

#include "runtime/nvtx.h"

namespace warplens::runtime {

bool LaunchChooser::choose() {
  if (choice_.profiler_api && !profiling_) {
    missed_profiler_.store(true, std::memory_order_relaxed);
    return false;
  }
  if (!choice_.nvtx_range.empty() && !is_in_nvtx_range()) {
    missed_range_.store(true, std::memory_order_relaxed);
    return false;
  }
  const uint64_t index = eligible_++;
  return index >= choice_.skip && (choice_.count == 0 || index - choice_.skip < choice_.count);
}

std::optional<std::string> LaunchChooser::why_none() const {
  const uint64_t eligible = eligible_;
  if (eligible > choice_.skip) return std::nullopt;
  if (eligible > 0) {
    return fmt::format("--launch-skip is {}, and there were only {}", choice_.skip, eligible);
  }
  if (missed_range_) return fmt::format("none was in an NVTX range named '{}'", choice_.nvtx_range);
  if (missed_profiler_) return "none was between cudaProfilerStart and cudaProfilerStop";
  return std::nullopt;
}

}  // namespace warplens::runtime
