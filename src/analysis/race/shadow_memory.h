// Memory for shadows, freed all at once: one thread would take longer to free each line than all
// threads took to check it.
#pragma once

#include <array>
#include <memory_resource>
#include <mutex>

namespace warplens::analysis::race {

/// Owns the memory. For any thread.
class BlockStore {
 public:
  BlockStore();

  void* take(size_t bytes);

 private:
  std::mutex mutex_;
  std::pmr::monotonic_buffer_resource regions_;
};

/// Cuts a store's blocks up, for one thread at a time. What one list has outgrown serves the next.
class ShadowMemory final : public std::pmr::memory_resource {
 public:
  explicit ShadowMemory(BlockStore& store) : store_(store) {}

  size_t taken_bytes() const { return taken_bytes_; }

 private:
  struct Spare {
    Spare* next = nullptr;
    size_t bytes = 0;
  };

  void* do_allocate(size_t bytes, size_t alignment) override;
  void do_deallocate(void* piece, size_t bytes, size_t alignment) override;
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  BlockStore& store_;
  void* next_ = nullptr;
  size_t room_ = 0;
  size_t taken_bytes_ = 0;
  std::array<Spare*, 24> spares_{};  ///< By the bit width of their size.
};

}  // namespace warplens::analysis::race
