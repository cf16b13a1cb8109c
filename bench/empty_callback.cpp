// An injection library that hears of each launch from the CUPTI that warplens would choose, and
// only counts. Its cost is the least that a tool pays for seeing launches that way.
#include <cupti.h>
#include <fmt/core.h>

#include <atomic>
#include <cstdlib>

#include "runtime/cupti.h"
#include "support/cuda_tools.h"

namespace {

std::atomic<uint64_t> callbacks = 0;

/// Threads may lose counts, since a locked addition would be part of what is measured.
void CUPTIAPI count(void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {
  callbacks.store(callbacks.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

void print_count() { fmt::print(stderr, "RESULT empty_callback calls={}\n", callbacks.load()); }

}  // namespace

extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  const auto subscription =
      warplens::runtime::Subscription::open(warplens::cupti_candidates(), count);
  if (!subscription.ok()) {
    fmt::print(stderr, "empty_callback: {}\n", subscription.error().message());
    return 1;
  }
  for (const CUpti_CallbackId id :
       {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz,
        CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz}) {
    subscription->enable(CUPTI_CB_DOMAIN_DRIVER_API, id, true);
  }
  std::atexit(print_count);
  return 1;
}
