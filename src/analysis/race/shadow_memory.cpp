#include "analysis/race/shadow_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <utility>

namespace warplens::analysis::race {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;
constexpr size_t kSmallestBlock = 1 << 10;
constexpr size_t kLargestBlock = 1 << 16;

/// A large shadow is touched once and then freed, so small pages would cost a third of its time.
class HugePages final : public std::pmr::memory_resource {
  void* do_allocate(size_t bytes, size_t alignment) override {
    void* const region = std::pmr::new_delete_resource()->allocate(bytes, alignment);
    void* start = region;
    if (std::align(kHugePageBytes, kHugePageBytes, start, bytes))
      ::madvise(start, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
    return region;
  }
  void do_deallocate(void* region, size_t bytes, size_t alignment) override {
    std::pmr::new_delete_resource()->deallocate(region, bytes, alignment);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

/// Never destroyed, since launches still end while the process exits.
HugePages* huge_pages() {
  static auto* const pages = new HugePages;
  return pages;
}

bool is_aligned(const void* piece, size_t alignment) {
  return reinterpret_cast<uintptr_t>(piece) % alignment == 0;
}

}  // namespace

BlockStore::BlockStore() : regions_(huge_pages()) {}

void* BlockStore::take(size_t bytes) {
  const std::lock_guard lock(mutex_);
  return regions_.allocate(bytes);
}

void* ShadowMemory::do_allocate(size_t bytes, size_t alignment) {
  if (const size_t width = std::bit_width(bytes); width < spares_.size()) {
    Spare*& spare = spares_[width];
    if (spare != nullptr && spare->bytes >= bytes && is_aligned(spare, alignment))
      return std::exchange(spare, spare->next);
  }
  if (!std::align(alignment, bytes, next_, room_)) {
    const size_t block = std::clamp(taken_bytes_ / 4, kSmallestBlock, kLargestBlock);
    const bool is_large = bytes > block / 4;
    void* const taken = store_.take(is_large ? bytes : block);
    taken_bytes_ += is_large ? bytes : block;
    if (is_large) return taken;
    next_ = taken;
    room_ = block;
  }
  room_ -= bytes;
  return std::exchange(next_, static_cast<char*>(next_) + bytes);
}

void ShadowMemory::do_deallocate(void* piece, size_t bytes, size_t /*alignment*/) {
  const size_t width = std::bit_width(bytes);
  if (bytes < sizeof(Spare) || width >= spares_.size() || !is_aligned(piece, alignof(Spare)))
    return;
  spares_[width] = new (piece) Spare{spares_[width], bytes};
}

}  // namespace warplens::analysis::race
