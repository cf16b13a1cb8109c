#include "runtime/memory_pool.h"

#include <algorithm>
#include <bit>

namespace warplens::runtime {
namespace {

constexpr size_t kSmallestBlock = 64;
constexpr size_t kChunkBytes = 256 << 10;

}  // namespace

Result<GpuMemory> allocate_pinned(const Driver& driver, size_t bytes) {
  void* host = nullptr;
  CUdeviceptr device = 0;
  WL_TRY(WL_CUDA(driver, cuMemHostAlloc, &host, bytes,
                 CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
  WL_TRY(WL_CUDA(driver, cuMemHostGetDevicePointer, &device, host, 0));
  return GpuMemory{device, static_cast<uint8_t*>(host)};
}

Result<GpuMemory> allocate_on_device(const Driver& driver, size_t bytes) {
  GpuMemory memory;
  WL_TRY(WL_CUDA(driver, cuMemAlloc, &memory.device, bytes));
  return memory;
}

Result<MemoryPool::Lease> MemoryPool::lease(size_t bytes) {
  const size_t size = std::bit_ceil(std::max(bytes, kSmallestBlock));
  std::unique_lock lock(free_->mutex);
  std::vector<GpuMemory>& blocks = free_->by_size[size];
  if (blocks.empty()) {
    lock.unlock();
    const size_t chunk_bytes = std::max(size, kChunkBytes);
    const CurrentContext current(driver_, context_);
    WL_ASSIGN(const GpuMemory chunk, allocate_(driver_, chunk_bytes));
    lock.lock();
    for (size_t offset = 0; offset < chunk_bytes; offset += size) {
      blocks.push_back({chunk.device + offset, chunk.host ? chunk.host + offset : nullptr});
    }
  }
  const GpuMemory block = blocks.back();
  blocks.pop_back();
  lock.unlock();
  return Lease(new GpuMemory(block), [pool = free_, size](const GpuMemory* leased) {
    const std::unique_ptr<const GpuMemory> owned(leased);
    const std::lock_guard returning(pool->mutex);
    pool->by_size[size].push_back(*leased);
  });
}

}  // namespace warplens::runtime
