// A rewritten kernel, loaded beside its original and kept in step with it.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/arguments.h"
#include "runtime/driver.h"
#include "runtime/kernel.h"
#include "runtime/rewriter.h"

namespace warplens::runtime {

struct AddressRange {
  CUdeviceptr begin = 0;
  CUdeviceptr end = 0;
};

/// One context's modules that no clone needs any more. Clones die inside the driver's callbacks,
/// where it must not be called, and unloading waits for running kernels; so it is put off until
/// the next load, which waits anyway.
class RetiredModules {
 public:
  void add(CUmodule module);
  void unload_all(const Driver& driver);

 private:
  std::mutex mutex_;
  std::vector<CUmodule> modules_;
};

class Clone {
 public:
  struct Source {
    CUmodule original;
    const cubin::ModuleSummary& summary;
    const std::string& name;
    const rewrite::Rewritten& rewritten;
  };

  /// The original's context must be current. Waits for every kernel that runs in it.
  static Result<std::shared_ptr<Clone>> load(const Driver& driver, const Rewriter& rewriter,
                                             const Source& source,
                                             const std::shared_ptr<RetiredModules>& retired);

  Clone(const Driver& driver, std::shared_ptr<RetiredModules> retired)
      : driver_(driver), retired_(std::move(retired)) {}
  ~Clone();

  CUfunction function() const { return function_; }
  /// Empty unless its module holds other kernels too.
  const std::string& why_whole() const { return why_whole_; }

  Result<std::unique_ptr<Arguments>> arguments(void** pointers, void** extra,
                                               CUdeviceptr control) const;

  /// Copies the original's attributes, then checks that the driver will accept the launch.
  Status stand_in_for(CUfunction original, std::optional<CUfunc_cache> cache_config,
                      const LaunchConfig& config) const;

  /// Brings the clone's `__constant__` data up to date, in stream order.
  Status copy_constants(CUstream stream) const;
  bool copies_constants_from(const AddressRange& range) const;

 private:
  struct ConstantCopy {
    CUdeviceptr to = 0;
    CUdeviceptr from = 0;
    size_t bytes = 0;
  };

  Status load_module(ByteView cubin, const Source& source);
  Status find_constants(const Source& source);
  Status read_layout(const rewrite::Rewritten& rewritten);
  Status check_cooperative_fit(const LaunchConfig& config) const;

  const Driver& driver_;
  const std::shared_ptr<RetiredModules> retired_;
  CUmodule module_ = nullptr;
  CUfunction function_ = nullptr;
  uint32_t key_ = 0;
  ParameterLayout layout_;
  std::vector<ConstantCopy> constants_;
  std::string why_whole_;
};

}  // namespace warplens::runtime
