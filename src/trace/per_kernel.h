#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "trace/record.h"

namespace warplens::trace {

/// `Derived(*kernel)`, made on first use and shared by all later launches of that kernel.
template <typename Derived>
std::shared_ptr<const Derived> per_kernel(const std::shared_ptr<const KernelInfo>& kernel) {
  struct Entry {
    std::weak_ptr<const KernelInfo> owner;
    std::shared_ptr<const Derived> derived;
  };
  struct Cache {
    std::mutex mutex;
    std::map<const KernelInfo*, Entry> entries;
  };
  // Never destroyed, because launches can come while the program exits.
  static Cache& cache = *new Cache;

  {
    const std::lock_guard lock(cache.mutex);
    const auto found = cache.entries.find(kernel.get());
    if (found != cache.entries.end() && !found->second.owner.expired()) {
      return found->second.derived;
    }
  }
  auto derived = std::make_shared<const Derived>(*kernel);
  const std::lock_guard lock(cache.mutex);
  std::erase_if(cache.entries, [](const auto& entry) { return entry.second.owner.expired(); });
  cache.entries[kernel.get()] = {kernel, derived};
  return derived;
}

}  // namespace warplens::trace
