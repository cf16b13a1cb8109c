#include "debugger/stops.h"

#include <fmt/core.h>

#include "debugger/target.h"
#include "support/text.h"

namespace warplens::debugger {
namespace {

bool is_late(std::chrono::steady_clock::duration delay) {
  constexpr Milliseconds kJustUnderTheAgentsWait{4500};
  return delay >= kJustUnderTheAgentsWait;
}

/// SIGSTOP is how it is interrupted. All other signals are the program's own business.
Status prepare_attach(Console& console) {
  WL_TRY(console.run("handle SIGSTOP nopass"));
  WL_TRY(
      console.run("handle SIGHUP SIGQUIT SIGTERM SIGPIPE SIGUSR1 SIGUSR2 SIGCONT nostop noprint"));
  return {};
}

Status check_attached(const std::string& answer, pid_t pid) {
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

Status complete_attach(Console& console, const std::string& answer, pid_t pid) {
  // An attach that failed half-way still holds the program's signals.
  const Result<std::string> handled = console.run("handle SIGINT nostop noprint pass");
  WL_TRY(check_attached(answer, pid));
  WL_TRY(handled);
  return {};
}

/// Not "[Inferior 1 (process 7) detached]", with which a debugger gives up.
bool tells_of_exit(const std::string& said) {
  return (says(said, "[Inferior 1 (") && says(said, ") exited ")) || says(said, "no longer exists");
}

Status check_stopped(const std::string& said) {
  if (says(said, "SIGSTOP")) return {};
  const size_t signal = said.find("received signal");
  return Error{"the process stopped by itself: " +
               (signal == std::string::npos
                    ? last_line(said)
                    : said.substr(signal, said.find('\n', signal) - signal))};
}

}  // namespace

Stop attach(Console& console, pid_t pid) {
  if (Status prepared = prepare_attach(console); !prepared.ok()) return {std::move(prepared)};
  const auto asked = console.now();
  const Result<std::string> answer = console.run(fmt::format("attach {}", pid));
  const bool late = is_late(console.now() - asked);
  return {answer.ok() ? complete_attach(console, *answer, pid) : answer.error(), late};
}

Stop run_and_stop(Console& console, Milliseconds time) {
  const auto due = console.now() + time;
  const Result<std::string> said = console.let_run(time);
  if (said.ok() && tells_of_exit(*said)) return {.has_process_ended = true};
  return {said.ok() ? check_stopped(*said) : said.error(), is_late(console.now() - due)};
}

}  // namespace warplens::debugger
