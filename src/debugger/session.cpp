#include "debugger/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "debugger/dialogue.h"
#include "debugger/gdb_console.h"
#include "debugger/target.h"
#include "report/snapshot_request.h"
#include "support/files.h"

namespace warplens::debugger {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Milliseconds kSearchInterval{1000};
constexpr Milliseconds kLongestSnapshot{15'000};
/// For the other ranks of a job, which usually hang at the same moment.
constexpr Milliseconds kGrace{2000};

Examination with_debugger(const SessionOptions& options, pid_t pid,
                          const std::atomic<bool>& cancelled,
                          const std::function<Examination(Console&)>& work) {
  GdbConsole gdb(pid, options.timeout, cancelled);
  if (const Status started = gdb.start(options.cuda_gdb); !started.ok())
    return {.pid = pid, .failure = started.error()};
  std::string dialogue;
  RecordingConsole recorder(gdb, dialogue);
  Examination examination = options.dialogues.empty() ? work(gdb) : work(recorder);
  const auto note = [&](const Status& status) {
    if (!status.ok()) examination.verdict.notes.push_back(status.error().message());
  };
  note(gdb.close());
  if (!options.dialogues.empty())
    note(write_output_file(options.dialogues / fmt::format("{}.txt", pid), bytes_of(dialogue)));
  return examination;
}

Examination ask_runtime(const SessionOptions& options, pid_t pid) {
  auto found = report::request_snapshot(pid, std::min(options.timeout, kLongestSnapshot));
  if (!found.ok()) return {.pid = pid, .failure = found.error()};
  const auto otherwise =
      found->unchecked.empty() ? Verdict::Kind::kNoHang : Verdict::Kind::kOutOfScope;
  return {.pid = pid,
          .verdict = {.kind = found->findings.empty() ? otherwise : Verdict::Kind::kMixed,
                      .kernel = found->findings.empty() ? "" : found->findings.front().kernel,
                      .samples = 1,
                      .notes = {"it runs under warplens, whose probes gave this snapshot"},
                      .found = *std::move(found)}};
}

Status check_attachable(const Target& target, pid_t pid) {
  if (!target.injection.empty()) {
    return Error{fmt::format("process {} runs under the injection library {}, so attaching could "
                             "kill it",
                             pid, target.injection),
                 "rerun it without CUDA_INJECTION64_PATH, or under `warplens check`"};
  }
  if (target.tracer != 0) {
    return Error{fmt::format("process {} is already traced by process {}", pid, target.tracer),
                 "detach that debugger first"};
  }
  if (target.is_stopped) {
    return Error{fmt::format("process {} is stopped", pid),
                 fmt::format("resume it with `kill -CONT {}`", pid)};
  }
  if (!target.uses_gpu) {
    return Error{fmt::format("process {} does not use a GPU, so no kernel is running", pid),
                 "if it is a launcher, give the pids that nvidia-smi lists"};
  }
  return {};
}

}  // namespace

Examination examine(const SessionOptions& options, pid_t pid, Patience patience,
                    const std::atomic<bool>& cancelled) {
  const Result<Target> target = describe_target(pid);
  if (!target.ok()) return {.pid = pid, .failure = target.error()};
  if (target->runs_under_warplens()) return ask_runtime(options, pid);
  if (const Status safe = check_attachable(*target, pid); !safe.ok())
    return {.pid = pid, .failure = safe.error()};
  return with_debugger(options, pid, cancelled,
                       [&](Console& console) { return examine_process(console, pid, patience); });
}

Examination examine(const SessionOptions& options, const std::filesystem::path& core,
                    const std::atomic<bool>& cancelled) {
  return with_debugger(options, 0, cancelled,
                       [&](Console& console) { return examine_core(console, core); });
}

FamilyWatch::FamilyWatch(SessionOptions options, void (*on_failure)(const Error&))
    : options_(std::move(options)), on_failure_(on_failure), inherited_(family_of(::getpid())) {
  std::erase(inherited_, ::getpid());
}

void FamilyWatch::collect(Clock::time_point until) {
  std::erase_if(running_, [&](std::future<Examination>& examination) {
    if (examination.wait_until(until) != std::future_status::ready) return false;
    done_.push_back(examination.get());
    if (const auto& failure = done_.back().failure) on_failure_(*failure);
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

bool FamilyWatch::has_found_hang() {
  if (Clock::now() >= next_search_) {
    for (const pid_t stranger : inherited_) {
      for (const pid_t pid : family_of(stranger)) seen_.insert(pid);
    }
    for (const pid_t pid : family_of(::getpid())) {
      if (seen_.contains(pid) || belongs_to_debugger(pid)) continue;
      const Result<Target> target = describe_target(pid);
      if (!target.ok() || !target->uses_gpu || !has_settled(pid, target->mapped_files)) continue;
      seen_.insert(pid);
      running_.push_back(std::async(std::launch::async, [this, pid] {
        return examine(options_, pid, Patience::kUntilItEnds, cancelled_);
      }));
    }
    next_search_ = Clock::now() + kSearchInterval;
  }
  collect(Clock::now());
  if (std::ranges::none_of(done_, [](const Examination& one) { return one.verdict.is_hang(); }))
    return false;
  collect(Clock::now() + kGrace);
  done_ = finish();
  return true;
}

std::vector<Examination> FamilyWatch::finish() {
  cancelled_ = true;
  for (std::future<Examination>& running : running_) {
    Examination& examination = done_.emplace_back(running.get());
    examination.failure.reset();
  }
  running_.clear();
  return std::move(done_);
}

}  // namespace warplens::debugger
