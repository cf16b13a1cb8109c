#include "runtime/injection.h"

#include <pthread.h>

#include <atomic>
#include <cstdlib>

#include "runtime/cupti.h"
#include "runtime/runtime.h"

namespace warplens::runtime {
namespace {

/// Never destroyed: the program can call CUDA from its last destructor.
std::atomic<Runtime*> the_runtime = nullptr;

/// Flattened and aligned, so that the short path is one run of code in one page.
[[gnu::flatten, gnu::aligned(1024)]] void CUPTIAPI on_callback(void*, CUpti_CallbackDomain domain,
                                                               CUpti_CallbackId id,
                                                               const void* data) {
  if (Runtime* runtime = the_runtime.load(std::memory_order_acquire)) {
    runtime->on_callback(domain, id, data);
  }
}

/// Registered after the driver's own handler, so it runs while the driver still works.
void at_exit() {
  if (Runtime* runtime = the_runtime) runtime->shut_down();
}

void in_forked_child() { the_runtime = nullptr; }

}  // namespace

Status inject(Environment environment, std::span<const std::filesystem::path> cupti_libraries) {
  WL_ASSIGN(const Subscription subscription, Subscription::open(cupti_libraries, on_callback));
  const auto enable = [subscription](CUpti_CallbackDomain domain, CUpti_CallbackId id, bool on) {
    subscription.enable(domain, id, on);
  };
  WL_ASSIGN(auto runtime, Runtime::create(std::move(environment), enable));
  // CUPTI does not tell its subscriber of those that it turns away, so this is all we can say.
  runtime->log().note("subscribed to " + subscription.library().native() +
                      "; torch.profiler and other CUPTI tools will record no GPU events");
  ::pthread_atfork(nullptr, nullptr, in_forked_child);
  std::atexit(at_exit);
  the_runtime = runtime.release();
  the_runtime.load()->start();
  return {};
}

}  // namespace warplens::runtime
