#include "cli/child.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "cli/injection.h"
#include "support/descendants.h"
#include "support/files.h"

namespace warplens::cli {
namespace {

constexpr timespec kPollInterval{.tv_nsec = 100'000'000};
constexpr timespec kGrace{.tv_nsec = 700'000'000};

/// Without those that are ignored, as under nohup.
sigset_t awaited_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2}) {
    struct sigaction action {};
    ::sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, signal);
  }
  return signals;
}

}  // namespace

Result<ChildEnd> run_child(std::vector<std::string> command,
                           const std::function<bool()>& should_end) {
  const sigset_t awaited = awaited_signals();
  sigset_t original;
  ::sigprocmask(SIG_BLOCK, &awaited, &original);
  const auto on_child = std::signal(SIGCHLD, SIG_DFL);  // Ignoring it would discard the status.
  std::fflush(nullptr);
  Descendants descendants;
  const pid_t child = ::fork();
  if (child < 0) return file_error("run", command[0]);
  if (child == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // The one signal that cannot be passed on.
    std::signal(SIGCHLD, on_child);
    ::sigprocmask(SIG_SETMASK, &original, nullptr);
    ::_exit(execute(command));
  }

  descendants.note_command(child);
  ChildEnd end;
  int status = 0;
  for (pid_t ended = 0; ended != child;) {
    siginfo_t info{};
    const int signal = ::sigtimedwait(&awaited, &info, &kPollInterval);
    if (should_end && should_end()) {
      // Other ranks that hung at the same moment are about to say so.
      ::nanosleep(&kGrace, nullptr);
      descendants.end();
      end.was_ended = true;
      return end;
    }
    if (signal == SIGCHLD) {
      do {
        ended = ::waitpid(-1, &status, WNOHANG);  // Adopted orphans too.
      } while (ended > 0 && ended != child);
      if (ended < 0) return file_error("wait for", command[0]);
    } else if (signal > 0) {
      end.interrupted |= signal != SIGUSR1 && signal != SIGUSR2;
      // A terminal sends its keys' signals to the whole group, so the command has them already.
      const bool was_typed = info.si_code == SI_KERNEL && signal != SIGHUP;
      if (!was_typed || ::getpgid(child) != ::getpgrp()) ::kill(child, signal);
    }
  }
  end.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return end;
}

}  // namespace warplens::cli
