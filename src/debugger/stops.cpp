#include "debugger/stops.h"

#include <fmt/core.h>

#include "debugger/target.h"
#include "support/text.h"

namespace warplens::debugger {
namespace {

Stop stop_after(std::chrono::steady_clock::duration delay) {
  return is_late(delay) ? Stop::kLate : Stop::kPrompt;
}

}  // namespace

bool is_late(std::chrono::steady_clock::duration delay) {
  constexpr Milliseconds kJustUnderTheAgentsWait{4500};
  return delay >= kJustUnderTheAgentsWait;
}

Result<Stop> attach(Console& console, pid_t pid) {
  // SIGSTOP is how it is interrupted. All other signals are the program's own business.
  WL_TRY(console.run("handle SIGSTOP nopass"));
  WL_TRY(
      console.run("handle SIGHUP SIGQUIT SIGTERM SIGPIPE SIGUSR1 SIGUSR2 SIGCONT nostop noprint"));
  const auto asked = console.now();
  WL_ASSIGN(const std::string answer, console.run(fmt::format("attach {}", pid)));
  const Stop stop = stop_after(console.now() - asked);
  // If this fails, so does the next command. The caller must first hear of a late stop.
  static_cast<void>(console.run("handle SIGINT nostop noprint pass"));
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
  return stop;
}

Result<Stop> run_and_stop(Console& console, Milliseconds time) {
  const auto due = console.now() + time;
  WL_ASSIGN(const std::string said, console.let_run(time));
  // Not "[Inferior 1 (process 7) detached]", with which a debugger gives up.
  if ((says(said, "[Inferior 1 (") && says(said, ") exited ")) || says(said, "no longer exists"))
    return Stop::kProcessEnded;
  if (says(said, "SIGSTOP")) return stop_after(console.now() - due);
  const size_t signal = said.find("received signal");
  return Error{"the process stopped by itself: " +
               (signal == std::string::npos
                    ? last_line(said)
                    : said.substr(signal, said.find('\n', signal) - signal))};
}

}  // namespace warplens::debugger
