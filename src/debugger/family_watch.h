#pragma once

#include <future>
#include <map>
#include <set>

#include "debugger/session.h"

namespace warplens::debugger {

/// Examines each descendant of this process that uses a GPU, once it has finished starting.
class FamilyWatch {
 public:
  explicit FamilyWatch(SessionOptions options);
  FamilyWatch(const FamilyWatch&) = delete;
  ~FamilyWatch() { cancelled_ = true; }

  /// To be called often. Once it returns true, every debugger has detached, and the caller must end
  /// the processes, whose kernels may have been left stopped.
  bool has_found_hang();

  /// Ends the examinations that are still under way.
  std::vector<Examination> finish();

 private:
  struct Starting {
    size_t mapped_files = 0;
    uint32_t searches = 0;
    uint32_t calm_searches = 0;
    uint32_t refused_searches = 0;
  };

  bool has_settled(pid_t pid, size_t mapped_files);
  void search();
  void collect(std::chrono::steady_clock::time_point until);

  const SessionOptions options_;
  std::atomic<bool> cancelled_ = false;
  std::chrono::steady_clock::time_point next_search_;
  std::vector<pid_t> inherited_;  ///< From the shell that became this process.
  std::map<pid_t, Starting> starting_;
  std::set<pid_t> seen_;
  std::vector<Examination> done_;
  std::vector<std::future<Examination>> running_;
};

}  // namespace warplens::debugger
