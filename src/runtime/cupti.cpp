#include "runtime/cupti.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>

#include "support/cuda_tools.h"

namespace warplens::runtime {
namespace {

/// CUPTI 13's second way to subscribe names the tool that is in the way.
CUptiResult subscribe_by_name(decltype(&cuptiSubscribe_v2) subscribe,
                              CUpti_SubscriberHandle& subscriber, CUpti_CallbackFunc callback,
                              std::string& holder) {
  std::array<char, CUPTI_OLD_SUBSCRIBER_NAME_MIN_LEN + 1> name{};
  CUpti_SubscriberParams params{.structSize = CUpti_SubscriberParams_STRUCT_SIZE,
                                .subscriberName = "warplens",
                                .oldSubscriberName = name.data(),
                                .oldSubscriberSize = name.size() - 1};
  const CUptiResult status = subscribe(&subscriber, callback, nullptr, &params);
  holder = name.data();
  return status;
}

}  // namespace

Result<Subscription> Subscription::open(std::span<const std::filesystem::path> candidates,
                                        CUpti_CallbackFunc callback) {
  std::string first_failure;
  const auto failed = [&](std::string why) {
    if (first_failure.empty()) first_failure = std::move(why);
  };
  for (const std::filesystem::path& candidate : candidates) {
    void* library = ::dlopen(candidate.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
      if (candidate.has_parent_path() || candidates.size() == 1) failed(::dlerror());
      continue;
    }
    Subscription subscription;
    subscription.enable_ =
        reinterpret_cast<decltype(&cuptiEnableCallback)>(::dlsym(library, "cuptiEnableCallback"));
    const auto subscribe =
        reinterpret_cast<decltype(&cuptiSubscribe)>(::dlsym(library, "cuptiSubscribe"));
    if (!subscribe || !subscription.enable_) {
      failed(candidate.native() + " is not CUPTI");
      continue;
    }
    Dl_info file{};
    ::dladdr(reinterpret_cast<void*>(subscribe), &file);
    subscription.library_ = file.dli_fname ? file.dli_fname : candidate;
    const CUptiResult status = subscribe(&subscription.subscriber_, callback, nullptr);
    if (status == CUPTI_SUCCESS) return subscription;
    if (status == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
      const auto again =
          reinterpret_cast<decltype(&cuptiSubscribe_v2)>(::dlsym(library, "cuptiSubscribe_v2"));
      std::string holder;
      if (again &&
          subscribe_by_name(again, subscription.subscriber_, callback, holder) == CUPTI_SUCCESS) {
        return subscription;
      }
      return cupti_conflict(holder);
    }
    failed(fmt::format("{} refused with error {}", subscription.library_.native(),
                       static_cast<int>(status)));
  }
  failed("there is no libcupti.so.13 or libcupti.so.12");
  return Error{fmt::format("no usable CUPTI was found ({})", first_failure),
               "run `pip install nvidia-cuda-cupti`, or set WARPLENS_CUPTI to a libcupti.so that "
               "suits the driver; `warplens doctor` says more"};
}

void Subscription::enable(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool on) const {
  enable_(on ? 1 : 0, subscriber_, domain, id);
}

}  // namespace warplens::runtime
