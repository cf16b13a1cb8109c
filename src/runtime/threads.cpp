#include "runtime/threads.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>

#include "runtime/log.h"

namespace warplens::runtime {

BlockedSignals::BlockedSignals() {
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &previous_);
}

BlockedSignals::~BlockedSignals() { ::pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

std::jthread start_thread(const char* name, std::function<void()> body) {
  const BlockedSignals inherited;
  return std::jthread([name, body = std::move(body)] {
    ::pthread_setname_np(::pthread_self(), name);
    contain_exceptions(body);
  });
}

uint32_t usable_processors() {
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1U, std::thread::hardware_concurrency());
}

}  // namespace warplens::runtime
