// Decides which launches of the selected kernels are traced.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "runtime/launch_lines.h"
#include "runtime/shape_counts.h"
#include "trace/settings.h"

namespace warplens::runtime {

class LaunchChooser {
 public:
  explicit LaunchChooser(const trace::LaunchChoice& choice);

  bool chooses_all() const { return choice_.is_every_launch(); }

  /// Ask once for each launch of a selected kernel, since it counts them.
  Choice choose(const Kernel& kernel, const LaunchConfig& config);

  /// What choose() would say of a launch that gets no probes, if it need not be counted.
  std::optional<Choice> foresee_unprobed(const Kernel& kernel, const LaunchConfig& config) const {
    if (has_window_) return std::nullopt;
    if (needs_no_probes(kernel, config.dynamic_shared_bytes)) return Choice::kChosen;
    if (shapes_ && shapes_->is_used_up(kernel, config)) return Choice::kRepeat;
    return std::nullopt;
  }

  /// For when a module is unloaded: other code may get its handles and its kernels' names.
  void forget_shapes();

  void set_profiling(bool on) { profiling_ = on; }

  /// If selected kernels were launched and none was chosen, says why.
  std::optional<std::string> why_none() const;

 private:
  bool is_in_window();

  const trace::LaunchChoice& choice_;
  const bool has_window_;
  const std::unique_ptr<ShapeCounts> shapes_;  ///< Null unless launches are sampled.
  std::atomic<bool> profiling_ = false;
  std::atomic<bool> missed_profiler_ = false;
  std::atomic<bool> missed_range_ = false;
  std::atomic<uint64_t> eligible_ = 0;
};

}  // namespace warplens::runtime
