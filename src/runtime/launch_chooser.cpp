#include "runtime/launch_chooser.h"

#include <fmt/format.h>

#include "runtime/nvtx.h"

namespace warplens::runtime {
namespace {

bool has_window(trace::LaunchChoice choice) {
  choice.per_shape = 0;
  return !choice.is_every_launch();
}

}  // namespace

LaunchChooser::LaunchChooser(const trace::LaunchChoice& choice)
    : choice_(choice),
      has_window_(has_window(choice)),
      shapes_(choice.per_shape != 0 ? std::make_unique<ShapeCounts>(choice.per_shape) : nullptr) {}

Choice LaunchChooser::choose(const Kernel& kernel, const LaunchConfig& config) {
  if (has_window_ && !is_in_window()) return Choice::kLeftOut;
  // Nothing would be saved by passing over one that needs no probes.
  if (!shapes_ || needs_no_probes(kernel, config.dynamic_shared_bytes)) return Choice::kChosen;
  return shapes_->try_count(kernel, config) ? Choice::kChosen : Choice::kRepeat;
}

void LaunchChooser::forget_shapes() {
  if (shapes_) shapes_->clear();
}

bool LaunchChooser::is_in_window() {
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
