// The processes of one run whose kernels a late stop may have left stopped. While there is one,
// another's wait proves nothing, since it may be waiting for that rank.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <string>

namespace warplens::debugger {

/// Any thread may call it.
class FrozenProcesses {
 public:
  using Warn = void (*)(const std::string&);

  explicit FrozenProcesses(Warn warn = nullptr) : warn_(warn) {}

  /// Warns once of a process that keeps being added.
  void add(pid_t pid);
  void remove(pid_t pid);
  bool empty() const;

  /// The run is about to be ended, so none of them needs resuming.
  void abandon() { abandoned_ = true; }
  const std::atomic<bool>& abandoned() const { return abandoned_; }

 private:
  const Warn warn_;
  std::atomic<bool> abandoned_ = false;
  mutable std::mutex mutex_;
  std::set<pid_t> frozen_;
  std::map<pid_t, uint64_t> times_added_;
};

}  // namespace warplens::debugger
