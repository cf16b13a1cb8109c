// Finds the races of one launch as its records stream by. docs/races.md describes the model.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "analysis/finding.h"
#include "analysis/hang/state.h"
#include "trace/writer.h"

namespace warplens::analysis::race {

struct CheckOptions {
  /// Leaves global memory out. Records that were taken that way imply it.
  bool shared_memory_only = false;
  /// For what is remembered about global memory. Past it, the rest is reported as unchecked.
  uint64_t memory_limit_bytes = uint64_t{8} << 30;
  /// Follows only who waits for what, for look(), and reports no races.
  bool only_waits = false;
  /// Takes the slow way from the start, which gives the same findings.
  bool line_by_line = false;
  /// Called at a finding's first occurrence, by one thread at a time.
  std::function<void(const Finding&)> on_finding;
};

class Checker {
 public:
  /// Takes `race` records, or else as much as reg_trace and tma_trace records allow.
  Checker(std::shared_ptr<const trace::KernelInfo> kernel, const trace::LaunchInfo& launch,
          CheckOptions options);
  ~Checker();

  /// Records of one cluster must come in order, but threads may add different clusters at once.
  /// `sites` may grow from call to call only if a single thread adds.
  void add(std::span<const trace::Site> sites, const trace::RecordBatch& batch);

  /// Any thread may call it at any time before finish(). A warp is blocked if a barrier holds it,
  /// or if it has done nothing but wait for `patience_ns` up to `now_ns`, on the clock of the
  /// records' timestamps.
  struct Look {
    hang::Snapshot snapshot;
    /// Of the latest record that did more than wait.
    uint64_t last_progress_ns = 0;
  };
  Look look(uint64_t now_ns, uint64_t patience_ns);

  /// Call once, after the last add(). A trace that is not complete, a kernel's notes and a
  /// narrowed selection all come out as unchecked.
  Findings finish(const trace::Outcome& outcome);

 private:
  class Launch;
  std::unique_ptr<Launch> launch_;
};

}  // namespace warplens::analysis::race
