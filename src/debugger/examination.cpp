#include "debugger/examination.h"

#include <fmt/core.h>

#include <algorithm>

#include "debugger/sampler.h"
#include "debugger/target.h"
#include "support/text.h"

namespace warplens::debugger {
namespace {

constexpr Milliseconds kFirstInterval{500};
constexpr Milliseconds kLaterInterval{1500};
constexpr uint64_t kQuickStops = 5;
constexpr uint64_t kStopsKept = 32;
/// Enough for a kernel that got stuck just after the attach.
constexpr Milliseconds kLongestUndecided = kStallTime + Milliseconds(3000);
/// The driver's debug agent waits 5 s for the GPU to stop. Then it reports no error, and cuda-gdb
/// may list a running kernel in part or not at all, for any number of stops.
constexpr Milliseconds kLateStop{4500};
constexpr uint64_t kMostDoubtfulStops = 3;

bool says(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string last_line(std::string_view text) {
  const auto lines = split_list(text, '\n');
  return lines.empty() ? "no message" : std::string(lines.back());
}

Status attach(Console& console, pid_t pid) {
  // SIGSTOP is how it is interrupted. All other signals are the program's own business.
  WL_TRY(console.run("handle SIGSTOP nopass"));
  WL_TRY(
      console.run("handle SIGHUP SIGQUIT SIGTERM SIGPIPE SIGUSR1 SIGUSR2 SIGCONT nostop noprint"));
  WL_ASSIGN(const std::string answer, console.run(fmt::format("attach {}", pid)));
  WL_TRY(console.run("handle SIGINT nostop noprint pass"));
  if (says(answer, "ptrace: Operation not permitted")) return no_permission(pid);
  const std::string lower = to_lower_ascii(answer);
  for (const char* sign : {"ptrace: ", "cudbgapiattach", "cudbgreportdriverinternalerror",
                           "initializeinjection", "failed to attach", "attaching not possible",
                           "could not be initialized", "internal error", "fatal:"}) {
    if (!says(lower, sign)) continue;
    const size_t start = lower.rfind('\n', lower.find(sign)) + 1;
    return Error{
        fmt::format("cuda-gdb could not attach to process {}: {}", pid,
                    answer.substr(start, answer.find('\n', start) - start)),
        "use a cuda-gdb that matches the driver, or run the program under `warplens check`"};
  }
  return {};
}

/// Returns whether the process is still there.
Result<bool> run_and_stop(Console& console, Milliseconds interval) {
  WL_ASSIGN(const std::string said, console.let_run(interval));
  // Not "[Inferior 1 (process 7) detached]", with which a debugger gives up.
  if ((says(said, "[Inferior 1 (") && says(said, ") exited ")) || says(said, "no longer exists"))
    return false;
  if (says(said, "SIGSTOP")) return true;
  const size_t signal = said.find("received signal");
  return Error{"the process stopped by itself: " +
               (signal == std::string::npos
                    ? last_line(said)
                    : said.substr(signal, said.find('\n', signal) - signal))};
}

/// Whether a stop shows a kernel, and all that the stop before it showed.
bool lacks_nothing(std::span<const Sample> taken, std::span<const Sample> earlier, uint64_t stop) {
  const auto is_still_there = [&](const Sample& before) {
    return before.stop + 1 != stop || std::ranges::any_of(taken, [&](const Sample& now) {
             return now.device == before.device &&
                    now.launch.grid_launch_id == before.launch.grid_launch_id &&
                    (now.ctas_hash == before.ctas_hash || now.warps > before.warps);
           });
  };
  return !taken.empty() && std::ranges::all_of(earlier, is_still_there);
}

/// Returns whether that ends the examination.
bool add_stop(std::vector<Sample> taken, uint64_t stop, Milliseconds ran, Patience patience,
              Examination& examination) {
  for (Sample& sample : taken) {
    sample.stop = stop;
    sample.ran = ran;
    examination.samples.push_back(std::move(sample));
  }
  std::erase_if(examination.samples,
                [&](const Sample& sample) { return sample.stop + kStopsKept <= stop; });
  const Verdict::Kind previous = examination.verdict.kind;
  examination.verdict = judge(examination.samples, stop);
  if (examination.verdict.is_hang()) return true;
  const bool is_settled = examination.verdict.kind == Verdict::Kind::kOutOfScope
                              ? ran >= kLongestUndecided
                              : examination.verdict.kind == previous &&
                                    !may_be_left_out(examination.samples, stop, kQuickStops);
  return patience == Patience::kFirstVerdict && stop >= kQuickStops && is_settled;
}

Status watch(Console& console, Patience patience, Examination& examination) {
  auto stop_due = console.now();
  WL_TRY(attach(console, examination.pid));
  Sampler sampler(console);
  Milliseconds ran{};
  for (uint64_t stop = 0, doubtful_stops = 0;;) {
    const bool is_late = console.now() - stop_due >= kLateStop;
    WL_ASSIGN(std::vector<Sample> taken, sampler.take());
    if (!is_late || lacks_nothing(taken, examination.samples, stop)) {
      doubtful_stops = 0;
      if (add_stop(std::move(taken), stop++, ran, patience, examination)) return {};
    } else if (++doubtful_stops == kMostDoubtfulStops) {
      return Error{
          fmt::format("cuda-gdb was late to stop the GPU {} times in a row, and may not see "
                      "what runs there",
                      doubtful_stops),
          "use fewer debuggers on one GPU, or run the program under `warplens check`"};
    }

    const Milliseconds interval = stop <= kQuickStops ? kFirstInterval : kLaterInterval;
    stop_due = console.now() + interval;
    WL_ASSIGN(const bool is_alive, run_and_stop(console, interval));
    ran += interval;
    if (!is_alive) {
      examination.verdict = {.kind = Verdict::Kind::kNoHang,
                             .samples = stop,
                             .notes = {"the process ended during the examination"}};
      return {};
    }
  }
}

Status read_core(Console& console, const std::filesystem::path& core, Examination& examination) {
  if (says(core.native(), "\n")) return Error{"cuda-gdb cannot open a name with a line break"};
  WL_ASSIGN(const std::string answer, console.run("target cudacore " + core.native()));
  auto samples = Sampler(console).take();
  if (!samples.ok() && says(answer, "CUDA kernel")) return samples.error();
  if (!samples.ok() || samples->empty()) {
    return Error{
        fmt::format("cuda-gdb found no kernel in {}: {}", core.native(), last_line(answer)),
        "give a GPU core dump, as CUDA_ENABLE_USER_TRIGGERED_COREDUMP=1 makes"};
  }
  examination.samples = *std::move(samples);
  examination.verdict = judge_one_look(examination.samples);
  return {};
}

}  // namespace

Examination examine_process(Console& console, pid_t pid, Patience patience) {
  Examination examination{.pid = pid};
  if (const Status watched = watch(console, patience, examination); !watched.ok())
    examination.failure = watched.error();
  return examination;
}

Examination examine_core(Console& console, const std::filesystem::path& core) {
  Examination examination;
  if (const Status read = read_core(console, core, examination); !read.ok())
    examination.failure = read.error();
  return examination;
}

}  // namespace warplens::debugger
