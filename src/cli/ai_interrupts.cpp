#include "cli/ai_interrupts.h"

#include <initializer_list>

namespace warplens::cli {

Interrupts::Interrupts() {
  sigemptyset(&held_);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    struct sigaction action {};
    ::sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&held_, signal);
  }
  ::pthread_sigmask(SIG_BLOCK, &held_, &original_);
}

Interrupts::~Interrupts() {
  came();
  ::pthread_sigmask(SIG_SETMASK, &original_, nullptr);
}

bool Interrupts::came() {
  constexpr timespec kNoWait{};
  while (::sigtimedwait(&held_, nullptr, &kNoWait) > 0) came_ = true;
  return came_;
}

}  // namespace warplens::cli
