#include "debugger/examination.h"

#include <fmt/core.h>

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

Status watch(Console& console, Patience patience, Examination& examination) {
  WL_TRY(attach(console, examination.pid));
  Sampler sampler(console);
  Milliseconds ran{};
  for (uint64_t stop = 0;; ++stop) {
    WL_ASSIGN(std::vector<Sample> taken, sampler.take());
    for (Sample& sample : taken) {
      sample.stop = stop;
      sample.ran = ran;
      examination.samples.push_back(std::move(sample));
    }
    std::erase_if(examination.samples,
                  [&](const Sample& sample) { return sample.stop + kStopsKept <= stop; });
    const Verdict::Kind previous = examination.verdict.kind;
    examination.verdict = judge(examination.samples, stop);
    if (examination.verdict.is_hang()) return {};
    const bool is_settled = examination.verdict.kind == Verdict::Kind::kOutOfScope
                                ? ran >= kLongestUndecided
                                : examination.verdict.kind == previous &&
                                      !may_be_left_out(examination.samples, stop, kQuickStops);
    if (patience == Patience::kFirstVerdict && stop >= kQuickStops && is_settled) return {};

    const Milliseconds interval = stop < kQuickStops ? kFirstInterval : kLaterInterval;
    WL_ASSIGN(const std::string said, console.let_run(interval));
    ran += interval;
    // Not "[Inferior 1 (process 7) detached]", with which a debugger gives up.
    if ((says(said, "[Inferior 1 (") && says(said, ") exited ")) ||
        says(said, "no longer exists")) {
      examination.verdict = {.kind = Verdict::Kind::kNoHang,
                             .samples = stop + 1,
                             .notes = {"the process ended during the examination"}};
      return {};
    }
    if (!says(said, "SIGSTOP")) {
      const size_t signal = said.find("received signal");
      return Error{"the process stopped by itself: " +
                   (signal == std::string::npos
                        ? last_line(said)
                        : said.substr(signal, said.find('\n', signal) - signal))};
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
