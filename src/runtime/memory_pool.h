#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/driver.h"

namespace warplens::runtime {

/// Memory that the GPU can reach; `host` is null when the host cannot.
struct GpuMemory {
  CUdeviceptr device = 0;
  uint8_t* host = nullptr;
};

/// Pinned and mapped, in the current context.
Result<GpuMemory> allocate_pinned(const Driver& driver, size_t bytes);
Result<GpuMemory> allocate_on_device(const Driver& driver, size_t bytes);

/// Recycles the small blocks that each launch needs. Nothing goes back to the driver before the
/// context ends, since freeing waits for running kernels and drain threads must not call it.
class MemoryPool {
 public:
  using Allocate = Result<GpuMemory> (*)(const Driver&, size_t);

  /// Returns to the pool when its last holder lets go, on any thread.
  using Lease = std::shared_ptr<const GpuMemory>;

  MemoryPool(const Driver& driver, CUcontext context, Allocate allocate)
      : driver_(driver), context_(context), allocate_(allocate) {}

  /// Aligned to 64 bytes, and not cleared.
  Result<Lease> lease(size_t bytes);

 private:
  struct FreeBlocks {
    std::mutex mutex;
    std::map<size_t, std::vector<GpuMemory>> by_size;
  };

  const Driver& driver_;
  const CUcontext context_;
  const Allocate allocate_;
  const std::shared_ptr<FreeBlocks> free_ = std::make_shared<FreeBlocks>();
};

}  // namespace warplens::runtime
