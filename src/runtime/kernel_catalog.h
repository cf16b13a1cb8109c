// From the handle in a launch, a CUfunction or a CUkernel, to what we know of the kernel.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "runtime/driver.h"
#include "runtime/kernel.h"
#include "runtime/module_registry.h"
#include "runtime/recent_handles.h"
#include "trace/settings.h"

namespace warplens::runtime {

/// Kernels live as long as the catalog, unloaded or not: queued log lines point at them.
class KernelCatalog {
 public:
  /// What a program can set on a function but the driver will not tell.
  struct Hints {
    std::optional<CUfunc_cache> cache_config;
    Dim3 legacy_block{1, 1, 1};
  };

  KernelCatalog(const Driver& driver, const trace::Settings& settings, ModuleRegistry& modules);

  /// Null for a handle not yet resolved. Usually it takes no lock.
  const Kernel* known(CUcontext context, CUfunction handle);
  const RecentHandles& recent() const { return recent_; }

  /// Asks the driver, which loads the kernel if it has not yet. `context` must be current.
  Result<const Kernel*> resolve(CUcontext context, CUfunction handle);

  /// For when something is unloaded, because the driver reuses handles.
  void forget_handles();

  bool matches_filter(const std::string& mangled) const;
  bool checks_only_shared_memory() const;

  void set_cache_config(CUfunction handle, CUfunc_cache config);
  void set_legacy_block(CUfunction handle, const Dim3& block);
  Hints hints(CUfunction handle) const;
  void copy_hints_from(const KernelCatalog& other);

 private:
  Result<Kernel> describe(CUcontext context, CUfunction handle);

  const Driver& driver_;
  const trace::Settings& settings_;
  ModuleRegistry& modules_;

  mutable std::mutex mutex_;
  std::set<Kernel> kernels_;
  std::map<std::pair<CUcontext, CUfunction>, const Kernel*> handles_;
  std::map<CUfunction, Hints> hints_;
  RecentHandles recent_;
};

}  // namespace warplens::runtime
