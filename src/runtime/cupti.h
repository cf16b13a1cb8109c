#pragma once

#include <cupti_callbacks.h>

#include <filesystem>
#include <span>

#include "support/result.h"

namespace warplens::runtime {

/// The process's one CUPTI subscription. It lasts until the process ends.
class Subscription {
 public:
  /// Subscribes through the first library that can serve. No callback is enabled yet.
  static Result<Subscription> open(std::span<const std::filesystem::path> candidates,
                                   CUpti_CallbackFunc callback);

  /// Does nothing if this CUPTI is too old to know the callback.
  void enable(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool on) const;

  const std::filesystem::path& library() const { return library_; }

 private:
  std::filesystem::path library_;
  CUpti_SubscriberHandle subscriber_ = nullptr;
  decltype(&cuptiEnableCallback) enable_ = nullptr;
};

}  // namespace warplens::runtime
