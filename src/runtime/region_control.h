// Regions as a program sees them, whether or not CUDA has started. The driver loads an injection
// library only while it initialises, so prepare() must come before that.
#pragma once

#include "runtime/regions.h"

namespace warplens::runtime {

/// The machine, or a fake of it.
struct Platform {
  bool (*is_cuda_initialised)();
  Result<Environment> (*make_environment)(trace::Settings settings);
};

struct RegionRequest {
  std::vector<std::string> options;  ///< As trace::region_settings takes them.
  std::string results_dir;           ///< An empty folder for a check; no name for a trace.
  std::string name;                  ///< For messages.
  int message_fd = -1;               ///< Where a hang is explained. Open until the region's end.
};

/// Any thread may call any function.
class RegionControl {
 public:
  /// Never destroyed. The child of a fork gets a new one.
  static RegionControl& of_this_process(const Platform& platform);

  /// Has the driver load this library when CUDA starts. It starts nothing itself.
  Status prepare();

  /// For InitializeInjection. False if the whole process is to be traced instead.
  bool on_cuda_starting();

  Status begin(const RegionRequest& request);

  /// Takes no more launches into the region. False if those that it has outlast `patience`.
  bool wait(std::chrono::milliseconds patience);

  /// An error means that kernels may have run unseen.
  Status end();
  const std::vector<std::filesystem::path>& traces() const { return traces_; }

 private:
  struct Open {
    RegionRequest request;
    trace::Settings settings;
    bool has_runtime = false;
    Status failure;
    std::chrono::milliseconds waited{0};
  };

  explicit RegionControl(const Platform& platform) : platform_(platform) {}
  static void in_forked_child();
  Status subscribe();
  Status give_runtime(Open& open);

  const Platform& platform_;
  std::mutex mutex_;
  bool is_prepared_ = false;
  std::optional<Status> started_;  ///< Set once the driver has called.
  std::optional<Open> open_;
  std::vector<std::filesystem::path> traces_;

  // What a forked child knows of its parent.
  bool parent_used_cuda_ = false;
  std::string parents_results_dir_;
};

}  // namespace warplens::runtime
