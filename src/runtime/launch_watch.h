// One launch under `-a deadlock_detection`: it follows waits and loops, and takes out of each batch
// what the file is not to hold.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <shared_mutex>

#include "analysis/hang/loops.h"
#include "runtime/launch_check.h"

namespace warplens::runtime {

/// What all of a process's watches share.
struct WatchOptions {
  MakeDetector make_detector;
  trace::ModeSet written_modes;
  bool follows_waits = false;
};

struct WarpCensus {
  std::vector<analysis::hang::LiveWarp> live;  ///< In the order of their ids, as is the next.
  std::vector<uint64_t> finished;

  size_t count(analysis::hang::Activity activity) const;
};

class LaunchWatch {
 public:
  LaunchWatch(const WatchOptions& options, std::shared_ptr<const trace::KernelInfo> kernel,
              const trace::LaunchInfo& launch);

  /// The kernel as the file describes it, to whose sites a batch refers after add().
  const std::shared_ptr<const trace::KernelInfo>& written_kernel() const { return view_->kernel; }

  /// Call it while holding the batch's ring. Different rings may call at once.
  void add(trace::RecordBatch& batch);
  void finish();

  std::optional<Look> look(uint64_t now_ns, uint64_t patience_ns);
  WarpCensus census();
  uint64_t folded_records() const { return folded_; }

  struct FileView {
    std::shared_ptr<const trace::KernelInfo> kernel;
    std::vector<std::optional<uint32_t>> sites;  ///< By their index among those with probes.
  };

 private:
  /// A CTA keeps to one, so that rings seldom wait for each other.
  struct Shard {
    std::mutex mutex;
    std::optional<analysis::hang::LoopTracker> loops;
  };

  void follow_waits(const trace::RecordBatch& batch);

  const WatchOptions& options_;
  const std::shared_ptr<const trace::KernelInfo> kernel_;
  const trace::LaunchInfo& launch_;
  const std::shared_ptr<const FileView> view_;
  std::array<Shard, 32> shards_;
  std::atomic<uint64_t> folded_ = 0;

  std::shared_mutex finish_mutex_;  ///< All who use the detector share it.
  std::once_flag created_;
  std::unique_ptr<Detector> detector_;
  std::atomic<bool> is_following_ = false;
};

}  // namespace warplens::runtime
