// Decides which launches of the selected kernels are traced.
#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "trace/settings.h"

namespace warplens::runtime {

class LaunchChooser {
 public:
  explicit LaunchChooser(const trace::LaunchChoice& choice) : choice_(choice) {}

  bool chooses_all() const { return choice_.is_every_launch(); }

  /// Ask once for each launch of a selected kernel, since it counts them.
  bool choose();

  void set_profiling(bool on) { profiling_ = on; }

  /// If selected kernels were launched and none was chosen, says why.
  std::optional<std::string> why_none() const;

 private:
  const trace::LaunchChoice& choice_;
  std::atomic<bool> profiling_ = false;
  std::atomic<bool> missed_profiler_ = false;
  std::atomic<bool> missed_range_ = false;
  std::atomic<uint64_t> eligible_ = 0;
};

}  // namespace warplens::runtime
