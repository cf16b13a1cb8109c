#include "debugger/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <functional>
#include <thread>
#include <utility>

#include "debugger/dialogue.h"
#include "debugger/gdb_console.h"
#include "debugger/target.h"
#include "report/snapshot_request.h"
#include "support/files.h"

namespace warplens::debugger {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Milliseconds kLongestSnapshot{15'000};
/// Short, since the report waits for the request that is under way when the command ends.
constexpr Milliseconds kRepeatedSnapshot{3000};

constexpr uint32_t kMostFailuresInARow = 5;
constexpr uint32_t kMostThaws = 3;
/// Doubles with each failure.
constexpr Milliseconds kFirstPause{500};
/// A debugger that got this far has run long enough to prove any hang.
constexpr uint64_t kSamplesOfAGoodAttempt = 12;

using Work = std::function<void(Console&, Examination&)>;

void record(Console& console, const std::filesystem::path& path, const Work& work,
            Examination& examination) {
  std::ofstream dialogue(path);
  const Error failure = dialogue ? Error{fmt::format("cannot write all of {}", path.native())}
                                 : file_error("write", path);
  RecordingConsole recorder(console, dialogue);
  work(recorder, examination);
  if (!dialogue) examination.verdict.notes.push_back(failure.message());
}

/// Returns what `work` makes of `examination`.
Examination with_debugger(const SessionOptions& options, Examination examination, uint32_t attempt,
                          const std::atomic<bool>& cancelled, const Work& work) {
  const pid_t pid = examination.pid;
  GdbConsole gdb(pid, options.timeout, cancelled);
  if (const Status started = gdb.start(options.cuda_gdb); !started.ok()) {
    examination.failure = started.error();
    return examination;
  }
  const std::string name =
      attempt == 0 ? fmt::format("{}.txt", pid) : fmt::format("again-{}-{}.txt", pid, attempt);
  if (options.dialogues.empty()) {
    work(gdb, examination);
  } else {
    record(gdb, options.dialogues / name, work, examination);
  }
  if (const Status closed = gdb.close(); !closed.ok())
    examination.verdict.notes.push_back(closed.error().message());
  return examination;
}

Examination ask_runtime(const SessionOptions& options, pid_t pid, Patience patience) {
  const auto limit = patience == Patience::kFirstVerdict ? kLongestSnapshot : kRepeatedSnapshot;
  auto found = report::request_snapshot(pid, std::min(options.timeout, limit));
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

/// One process, through as many debuggers as it takes.
class Attempts {
 public:
  Attempts(const SessionOptions& options, pid_t pid, const std::atomic<bool>& cancelled)
      : options_(options), pid_(pid), cancelled_(cancelled), last_{.pid = pid} {}
  Attempts(const Attempts&) = delete;
  ~Attempts() { options_.frozen->remove(pid_); }

  /// Someone waits for the answer, so no attempt begins after the timeout.
  Examination first_verdict() && {
    const auto deadline = Clock::now() + options_.timeout;
    for (attempt(Patience::kFirstVerdict); last_.failure; attempt(Patience::kFirstVerdict)) {
      if (asked_runtime_ || cancelled_ || is_hopeless() || Clock::now() >= deadline ||
          !pause(back_off()))
        break;
      announce_retry();
    }
    if (last_.failure && failures_ > 0 && !cancelled_) last_.failure = first_failure_;
    leave_running();
    return std::move(last_);
  }

  Examination until_it_ends() && {
    while (await_examinable()) {
      attempt(Patience::kUntilItEnds);
      if (!last_.failure && (!asked_runtime_ || last_.verdict.is_hang())) break;
      // Much fails for a process that is on its way out, so nothing is said before a pause.
      if (!pause(asked_runtime_ || is_hopeless() ? kFirstPause : back_off())) break;
      if (asked_runtime_) {
        // It is silent between kernels too, and asking again is harmless.
        if (last_.failure) warn_once(last_.failure->message());
      } else if (is_hopeless()) {
        return give_up();
      } else {
        announce_retry();
      }
    }
    last_.failure.reset();
    leave_running();
    return std::move(last_);
  }

 private:
  void attempt(Patience patience) {
    const Result<Target> target = describe_target(pid_);
    asked_runtime_ = target.ok() && target->runs_under_warplens();
    if (asked_runtime_) {
      last_ = ask_runtime(options_, pid_, patience);
      return;
    }
    const Status safe = target.ok() ? check_attachable(*target, pid_) : Status(target.error());
    if (!safe.ok()) {
      last_.failure = safe.error();
    } else {
      // The samples of a debugger that was only late still hold, and were dear.
      if (!last_.may_be_frozen) last_ = {.pid = pid_};
      const uint64_t inherited = last_.verdict.samples;
      last_ = with_debugger(options_, std::move(last_), attempts_, cancelled_,
                            [&](Console& console, Examination& so_far) {
                              so_far = examine_process(console, std::move(so_far), patience,
                                                       *options_.frozen);
                            });
      const uint64_t added = last_.verdict.samples - inherited;
      if (added >= (last_.may_be_frozen ? 1 : kSamplesOfAGoodAttempt)) failures_ = 0;
    }
    // A later refusal may be the work of the debugger that failed, and pass.
    is_refused_ = attempts_++ == 0 && last_.failure &&
                  (!safe.ok() || last_.failure->what == no_permission(pid_).what);
    if (last_.failure && failures_++ == 0) first_failure_ = *last_.failure;
  }

  /// Not even Ctrl-C cuts this short, since the program would never go on.
  void leave_running() {
    const std::atomic<bool>& abandoned = options_.frozen->abandoned();
    const auto will_go_on = [&] { return !abandoned && exists(pid_); };
    if (!last_.may_be_frozen || !will_go_on()) return;
    options_.warn(fmt::format(
        "cuda-gdb may have left the GPU of process {} stopped; attaching again to resume it",
        pid_));
    Result<bool> thawed = false;
    for (uint32_t tries = 0; tries < kMostThaws && thawed.ok() && !*thawed; ++tries) {
      const Result<Target> target = describe_target(pid_);
      if (!target.ok() || !check_attachable(*target, pid_).ok()) break;
      with_debugger(options_, {.pid = pid_}, attempts_++, abandoned,
                    [&](Console& console, Examination&) { thawed = thaw(console, last_); });
    }
    if ((thawed.ok() && *thawed) || !will_go_on()) return;
    options_.warn(
        fmt::format("the kernels of process {0} may still be stopped; if it does not go "
                    "on, run `warplens hang --pid {0}`",
                    pid_));
  }

  bool is_hopeless() const { return is_refused_ || failures_ >= kMostFailuresInARow; }
  Milliseconds back_off() const { return kFirstPause * (1 << (failures_ - 1)); }

  /// Returns whether there is still a process to examine.
  bool pause(Milliseconds time) const {
    constexpr Milliseconds kCancelCheck{50};
    for (const auto end = Clock::now() + time; !cancelled_ && exists(pid_);) {
      if (Clock::now() >= end) return true;
      std::this_thread::sleep_for(kCancelCheck);
    }
    return false;
  }

  /// A process that is stopped, or has let go of the GPU, may come back at any time.
  bool await_examinable() {
    do {
      const Result<Target> target = describe_target(pid_);
      if (!target.ok() || (!target->is_stopped && target->uses_gpu)) return true;
      if (target->is_stopped)
        warn_once(fmt::format("process {} is stopped, and is examined once it goes on", pid_));
    } while (pause(kFirstPause));
    return false;
  }

  void warn_once(const std::string& text) {
    if (std::exchange(last_warning_, text) != text) options_.warn(text);
  }

  void announce_retry() const {
    options_.warn(fmt::format("{}; attaching to process {} again",
                              last_.failure.value_or(Error{}).what, pid_));
  }

  Examination give_up() {
    const std::string tries = is_refused_ ? "" : fmt::format(" after {} attempts", failures_);
    last_.failure = Error{fmt::format("gave up on process {}{}, so a hang in it is neither found "
                                      "nor ended: {}",
                                      pid_, tries, first_failure_.what),
                          first_failure_.hint};
    if (std::string& hint = last_.failure->hint; hint.find("warplens check") == std::string::npos)
      hint +=
          fmt::format("{}`warplens check` finds hangs with no debugger", hint.empty() ? "" : "; ");
    options_.warn(last_.failure->message());
    leave_running();
    return std::move(last_);
  }

  const SessionOptions& options_;
  const pid_t pid_;
  const std::atomic<bool>& cancelled_;
  Examination last_;
  uint32_t attempts_ = 0;
  uint32_t failures_ = 0;  ///< In a row.
  Error first_failure_;    ///< Of those, which the others may only follow from.
  bool is_refused_ = false;
  bool asked_runtime_ = false;
  std::string last_warning_;
};

}  // namespace

Examination examine(const SessionOptions& options, pid_t pid, Patience patience,
                    const std::atomic<bool>& cancelled) {
  Attempts attempts(options, pid, cancelled);
  return patience == Patience::kFirstVerdict ? std::move(attempts).first_verdict()
                                             : std::move(attempts).until_it_ends();
}

Examination examine(const SessionOptions& options, const std::filesystem::path& core,
                    const std::atomic<bool>& cancelled) {
  return with_debugger(options, {}, 0, cancelled, [&](Console& console, Examination& examination) {
    examination = examine_core(console, core);
  });
}

}  // namespace warplens::debugger
