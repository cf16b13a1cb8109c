// Finds the cubin behind a function. CUPTI shows each cubin as it is loaded but not its CUmodule,
// so a cubin is paired with the result of the API call inside which it appeared. Eager loading
// shows many inside one call; those are told apart by what the driver says of the function.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "runtime/driver.h"
#include "runtime/kernel.h"
#include "runtime/rewriter.h"

namespace warplens::runtime {

/// Our copy of a loaded cubin.
class Image {
 public:
  Image(uint32_t id, ByteView cubin) : id_(id), cubin_(cubin.begin(), cubin.end()) {}

  uint32_t id() const { return id_; }
  ByteView cubin() const { return cubin_; }
  const Result<cubin::ModuleSummary>& summary(const Rewriter& rewriter) const;

 private:
  const uint32_t id_;
  const Bytes cubin_;
  mutable std::mutex mutex_;
  mutable std::optional<Result<cubin::ModuleSummary>> summary_;
};

class ModuleRegistry {
 public:
  /// A point in the sequence of loads.
  enum class Moment : uint64_t {};

  struct Match {
    std::shared_ptr<const Image> image;
    /// The image is one of several with the same bytes, so its unloading says nothing.
    bool is_twin = false;
  };

  /// While one exists, the cubins that this thread loads are ours and not registered.
  class OwnLoad {
   public:
    OwnLoad();
    ~OwnLoad();
  };

  ModuleRegistry(const Driver& driver, const Rewriter& rewriter)
      : driver_(driver), rewriter_(rewriter) {}

  /// These three are called under the driver's lock, and so never call the driver. A library's
  /// modules have the same id in every context.
  void add(CUcontext context, uint32_t id, ByteView cubin);
  void remove(CUcontext context, uint32_t id);
  void remove_context(CUcontext context);

  Moment now() const { return Moment{loads_.load()}; }

  /// Whether this thread has loaded a cubin since `start`.
  bool loaded_since(Moment start) const;

  /// Says whose the cubins are that this thread has loaded since `start`.
  void pair(Moment start, CUmodule module);
  void pair(Moment start, CUlibrary library);

  /// The kernel's context must be current.
  Result<Match> find(const Kernel& kernel);

  /// Never searches; null when the module has not been paired.
  std::shared_ptr<const Image> find_paired(CUmodule module) const;

 private:
  struct Entry {
    std::shared_ptr<const Image> image;
    CUcontext context = nullptr;
    std::thread::id loader;
    CUmodule module = nullptr;
    CUlibrary library = nullptr;
  };
  using Candidates = std::vector<std::pair<Moment, Entry>>;

  std::vector<Entry*> loads_since(Moment start);
  const cubin::KernelSummary* kernel_in(const Image& image, const std::string& name) const;
  Candidates unpaired_with(const Kernel& kernel) const;
  void narrow_by_library(Candidates& candidates, const Kernel& kernel) const;
  void narrow_by_fingerprint(Candidates& candidates, const Kernel& kernel) const;

  const Driver& driver_;
  const Rewriter& rewriter_;
  mutable std::mutex mutex_;
  std::map<Moment, Entry> entries_;
  /// Read with no lock, because cuBLAS asks for its function before every launch.
  std::atomic<uint64_t> loads_ = 0;
};

}  // namespace warplens::runtime
