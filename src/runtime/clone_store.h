// Rewrites and loads each selected kernel once. Only threads that want the same kernel wait for
// each other.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>

#include "runtime/clone.h"
#include "runtime/kernel_catalog.h"
#include "runtime/module_registry.h"

namespace warplens::runtime {

/// All that could be made for one kernel.
struct Preparation {
  std::shared_ptr<const Image> image;  ///< Null when its cubin was not found.
  std::optional<uint64_t> checksum;
  /// Never null for a traced kernel; without probes when it could not be rewritten.
  std::shared_ptr<const rewrite::SiteTable> sites;
  std::shared_ptr<const Clone> clone;
  std::string failure;  ///< Why something is missing.
};

class CloneStore {
 public:
  /// Runs before each load, which will wait for the context's running kernels.
  using BeforeLoad = std::function<void(CUcontext, const std::string& kernel)>;

  CloneStore(const Driver& driver, const Rewriter& rewriter, ModuleRegistry& modules,
             trace::ModeSet modes, BeforeLoad before_load)
      : driver_(driver),
        rewriter_(rewriter),
        modules_(modules),
        modes_(modes),
        before_load_(std::move(before_load)) {}

  /// The kernel's context must be current, here and below.
  std::shared_ptr<const Preparation> prepare(const Kernel& kernel);

  /// Loading a clone waits for running kernels, which never ends if one of them waits for the
  /// kernel being loaded. So a small module's clones are all loaded before any of its kernels runs.
  void prepare_neighbours(const Kernel& kernel, const KernelCatalog& catalog);

  /// These two are called under the driver's lock, and so never call the driver.
  void forget_image(CUcontext context, uint32_t id);
  void forget_context(CUcontext context);

 private:
  struct Entry {
    CUcontext context = nullptr;
    CUmodule module = nullptr;
    std::string name;
    Result<ModuleRegistry::Match> match;

    std::mutex mutex;
    std::optional<Result<rewrite::Rewritten>> rewritten;  ///< Until it is loaded.
    std::shared_ptr<const Preparation> preparation;
  };

  std::shared_ptr<Entry> entry_for(const Kernel& kernel);
  std::shared_ptr<Entry> entry_for(const Kernel& neighbour, const std::string& name,
                                   Result<ModuleRegistry::Match> match);
  void rewrite(Entry& entry) const;
  std::shared_ptr<const Preparation> complete(Entry& entry, Interest interest);
  Status load(Entry& entry, Preparation& preparation);
  Status add_checksum(const Entry& entry, Preparation& preparation) const;
  void add_empty_sites(const Entry& entry, Preparation& preparation) const;

  const Driver& driver_;
  const Rewriter& rewriter_;
  ModuleRegistry& modules_;
  const trace::ModeSet modes_;
  const BeforeLoad before_load_;

  std::mutex mutex_;
  std::map<std::pair<CUmodule, std::string>, std::shared_ptr<Entry>> entries_;
  std::map<CUcontext, std::shared_ptr<RetiredModules>> retired_;
  std::set<std::pair<CUcontext, uint32_t>> images_visited_;
};

}  // namespace warplens::runtime
