// One launch under `warplens check`: its records go to a checker, and the results to the journal.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <shared_mutex>

#include "analysis/race/checker.h"
#include "report/journal.h"

namespace warplens::runtime {

using Look = analysis::race::Checker::Look;

/// analysis::race::Checker, behind an interface that tests can fake.
class Detector {
 public:
  virtual ~Detector() = default;
  virtual void add(std::span<const trace::Site> sites, const trace::RecordBatch& batch) = 0;
  virtual Look look(uint64_t now_ns, uint64_t patience_ns) = 0;
  virtual analysis::Findings finish(const trace::Outcome& outcome) = 0;
};

using MakeDetector = std::function<std::unique_ptr<Detector>(
    std::shared_ptr<const trace::KernelInfo>, const trace::LaunchInfo&,
    analysis::race::CheckOptions)>;

std::unique_ptr<Detector> make_race_detector(std::shared_ptr<const trace::KernelInfo> kernel,
                                             const trace::LaunchInfo& launch,
                                             analysis::race::CheckOptions options);

/// What all of a process's checks share.
struct CheckOutput {
  std::unique_ptr<report::Journal> journal;
  MakeDetector make_detector;
  analysis::race::CheckOptions options;
  uint32_t launches_per_shape = 0;

  void count_checked(const std::string& kernel, uint64_t launches) const;
};

class LaunchCheck {
 public:
  LaunchCheck(const CheckOutput& output, std::shared_ptr<const trace::KernelInfo> kernel,
              trace::LaunchInfo launch);
  ~LaunchCheck();

  /// Call it while holding the batch's ring. Different rings may call at once.
  void add(const trace::RecordBatch& batch);
  void finish(const trace::Outcome& outcome);

  /// None once it has finished or failed.
  std::optional<Look> look(uint64_t now_ns, uint64_t patience_ns);

 private:
  Detector& detector();
  void conclude(const trace::Outcome& outcome);
  void note_failure(const std::exception& error);
  void note_unchecked(const std::string& reason) const;

  const CheckOutput& output_;
  const std::shared_ptr<const trace::KernelInfo> kernel_;
  const trace::LaunchInfo launch_;

  std::mutex creation_mutex_;
  std::unique_ptr<Detector> detector_;  ///< Made late, so that a queued launch costs little.
  std::atomic<bool> failed_ = false;
  std::shared_mutex finish_mutex_;  ///< add() shares it.
  bool finished_ = false;
};

}  // namespace warplens::runtime
