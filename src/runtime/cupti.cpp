#include "runtime/cupti.h"

#include <dlfcn.h>
#include <fmt/format.h>

namespace warplens::runtime {

Result<Subscription> Subscription::open(std::span<const std::filesystem::path> candidates,
                                        CUpti_CallbackFunc callback) {
  std::string first_failure;
  const auto failed = [&](std::string why) {
    if (first_failure.empty()) first_failure = std::move(why);
  };
  for (const std::filesystem::path& candidate : candidates) {
    void* library = ::dlopen(candidate.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
      failed(::dlerror());
      continue;
    }
    Subscription subscription;
    subscription.library_ = candidate;
    subscription.enable_ =
        reinterpret_cast<decltype(&cuptiEnableCallback)>(::dlsym(library, "cuptiEnableCallback"));
    const auto subscribe =
        reinterpret_cast<decltype(&cuptiSubscribe)>(::dlsym(library, "cuptiSubscribe"));
    if (!subscribe || !subscription.enable_) {
      failed(candidate.native() + " is not CUPTI");
      continue;
    }
    const CUptiResult status = subscribe(&subscription.subscriber_, callback, nullptr);
    if (status == CUPTI_SUCCESS) return subscription;
    if (status == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
      return Error{"another tool already uses CUPTI, which serves one at a time",
                   "run without Nsight, compute-sanitizer, cuda-gdb or torch.profiler"};
    }
    failed(fmt::format("{} refused with error {}", candidate.native(), static_cast<int>(status)));
  }
  return Error{fmt::format("no usable CUPTI was found ({})", first_failure),
               "run `pip install nvidia-cuda-cupti`, or set WARPLENS_CUPTI to a libcupti.so that "
               "suits the driver"};
}

void Subscription::enable(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool on) const {
  enable_(on ? 1 : 0, subscriber_, domain, id);
}

}  // namespace warplens::runtime
