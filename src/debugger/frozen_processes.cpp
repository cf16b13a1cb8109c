#include "debugger/frozen_processes.h"

#include <fmt/core.h>

namespace warplens::debugger {

void FrozenProcesses::add(pid_t pid) {
  constexpr uint64_t kTimesWorthAWarning = 4;
  const std::scoped_lock lock(mutex_);
  if (!frozen_.insert(pid).second || ++times_added_[pid] != kTimesWorthAWarning || !warn_) return;
  warn_(fmt::format(
      "cuda-gdb keeps stalling process {} for seconds; `warplens check` needs no debugger", pid));
}

void FrozenProcesses::remove(pid_t pid) {
  const std::scoped_lock lock(mutex_);
  frozen_.erase(pid);
}

bool FrozenProcesses::empty() const {
  const std::scoped_lock lock(mutex_);
  return frozen_.empty();
}

}  // namespace warplens::debugger
