#include "debugger/family_watch.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "debugger/target.h"
#include "support/process_tree.h"

namespace warplens::debugger {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Milliseconds kSearchInterval{1000};
/// For the other ranks of a job, which usually hang at the same moment, but attach in turn.
constexpr Milliseconds kGracePerProcess{2000};

}  // namespace

FamilyWatch::FamilyWatch(SessionOptions options)
    : options_(std::move(options)), inherited_(family_of(::getpid())) {
  std::erase(inherited_, ::getpid());
}

void FamilyWatch::collect(Clock::time_point until) {
  std::erase_if(running_, [&](std::future<Examination>& examination) {
    if (examination.wait_until(until) != std::future_status::ready) return false;
    done_.push_back(examination.get());
    return true;
  });
}

/// An attach runs driver code in the process, which may hold the same locks while it starts CUDA or
/// loads a library.
bool FamilyWatch::has_settled(pid_t pid, size_t mapped_files) {
  constexpr uint32_t kCalmSearches = 2;
  constexpr uint32_t kMostSearches = 15;
  Starting& process = starting_[pid];
  const bool is_calm = std::exchange(process.mapped_files, mapped_files) == mapped_files;
  process.calm_searches = is_calm ? process.calm_searches + 1 : 0;
  return process.calm_searches >= kCalmSearches || ++process.searches >= kMostSearches;
}

void FamilyWatch::search() {
  constexpr uint32_t kRefusalsWorthAWarning = 3;
  // A later process may get the same number.
  std::erase_if(seen_, [](pid_t pid) { return !exists(pid); });
  std::erase_if(starting_, [](const auto& process) { return !exists(process.first); });
  std::erase_if(inherited_, [](pid_t pid) { return !exists(pid); });
  for (const pid_t stranger : inherited_) {
    for (const pid_t pid : family_of(stranger)) seen_.insert(pid);
  }
  for (const pid_t pid : family_of(::getpid())) {
    if (seen_.contains(pid) || belongs_to_debugger(pid)) continue;
    const Result<Target> target = describe_target(pid);
    if (!target.ok() && ++starting_[pid].refused_searches == kRefusalsWorthAWarning)
      options_.warn(fmt::format("cannot tell whether process {} uses a GPU: {}", pid,
                                target.error().message()));
    if (!target.ok() || !target->uses_gpu || !has_settled(pid, target->mapped_files)) continue;
    seen_.insert(pid);
    running_.push_back(std::async(std::launch::async, [this, pid] {
      return examine(options_, pid, Patience::kUntilItEnds, cancelled_);
    }));
  }
}

bool FamilyWatch::has_found_hang() {
  if (Clock::now() >= next_search_) {
    search();
    next_search_ = Clock::now() + kSearchInterval;
  }
  collect(Clock::now());
  if (std::ranges::none_of(done_, [](const Examination& one) { return one.verdict.is_hang(); }))
    return false;
  collect(Clock::now() + kGracePerProcess * (running_.size() + 1));
  options_.frozen->abandon();
  done_ = finish();
  return true;
}

std::vector<Examination> FamilyWatch::finish() {
  cancelled_ = true;
  for (std::future<Examination>& running : running_) done_.push_back(running.get());
  running_.clear();
  return std::move(done_);
}

}  // namespace warplens::debugger
