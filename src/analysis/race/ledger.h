// A launch's findings and gaps. For any thread.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "analysis/race/checker.h"
#include "analysis/race/violation.h"

namespace warplens::analysis::race {

class Cluster;

class Ledger {
 public:
  /// The same for all occurrences of one finding.
  using Key = std::tuple<Cause, Severity, uint32_t, uint32_t, uint64_t>;
  using Counter = std::atomic<uint64_t>;

  static constexpr size_t kMostFindings = 10'000;
  static constexpr size_t kMostWithEvidence = 1'000;

  Ledger(const trace::KernelInfo& kernel, const Program& program, const trace::LaunchInfo& launch,
         std::function<void(const Finding&)> on_finding);

  static Key key_of(const Violation& violation);
  static Key key_of(Cause cause, Severity severity, const Actor& one, const Actor& other) {
    return {cause, severity, std::min(one.opcode_id, other.opcode_id),
            std::max(one.opcode_id, other.opcode_id), 0};
  }

  /// Returns where its occurrences are counted, from zero.
  Counter& enter(const Violation& violation, const Cluster& found_in);
  void note_unchecked(std::string reason);
  /// From now on errors are only warnings, because some synchronisation is unknown.
  void doubt() { is_in_doubt_ = true; }
  bool is_in_doubt() const { return is_in_doubt_; }

  Findings close();

 private:
  struct Entry {
    Finding finding;
    Counter count = 0;
  };

  const trace::KernelInfo& kernel_;
  const Program& program_;
  const Geometry geometry_;
  const std::string name_;
  const uint64_t launch_id_;
  const std::function<void(const Finding&)> on_finding_;

  std::mutex mutex_;
  std::map<Key, Entry> entries_;
  Counter unlisted_ = 0;
  std::set<std::string> unchecked_;
  std::atomic<bool> is_in_doubt_ = false;
};

}  // namespace warplens::analysis::race
