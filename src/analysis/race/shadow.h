// The accesses that later ones must be ordered after, kept for each line of memory.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <unordered_map>

#include "analysis/race/grid_clock.h"
#include "analysis/race/lines.h"
#include "analysis/race/shadow_memory.h"
#include "analysis/race/trail.h"
#include "trace/tma.h"

namespace warplens::analysis::race {

enum class Via : uint8_t {
  kLanes,
  kCopy,        ///< cp.async: each lane's own, but it lasts until its group completes.
  kAsyncStore,  ///< Lasts until its mbarrier's phase completes, as a bulk load does.
  kBulk,
  kMma,
};

/// One instruction's execution by one warp, or the operation that it started.
struct Actor {
  ClusterId cluster{};
  Agent agent = 0;
  Time time = 0;
  uint32_t opcode_id = 0;
  uint8_t rank = 0;
  uint8_t warp = 0;
  Via via = Via::kLanes;
  bool writes : 1 = false;  ///< Bits, so that an Access stays at 80 bytes.
  bool follows_fence : 1 = false;
  Moment moment = 0;

  bool is_in_cta_of(const Actor& other) const {
    return cluster == other.cluster && rank == other.rank;
  }
  bool uses_async_proxy() const { return via == Via::kBulk || via == Via::kMma; }
};

/// The part of an access that lies in one line.
struct Access {
  ByteMask bytes = 0;  ///< Less those that a later write has taken over.
  Actor actor;
  Lanes lanes = 0;
  uint8_t lane_bytes = 0;  ///< Zero when the bytes belong to no particular lane.
  std::array<uint8_t, 32> offsets{};

  ByteMask bytes_of(uint32_t lane) const {
    return lane_bytes == 0 ? bytes : bytes & byte_range(offsets[lane], lane_bytes);
  }
  ByteMask bytes_of_lanes(Lanes some) const;
};

/// Accesses of one kind, which need not be ordered among themselves.
class AccessList {
 public:
  enum class Witnesses : uint8_t {
    kAll,
    /// Nothing orders clusters, so whoever races with a third races with one of two.
    kTwoClusters,
  };

  explicit AccessList(std::pmr::memory_resource* memory) : accesses(memory) {}

  std::pmr::vector<Access> accesses;

  void add(const Access& access, Witnesses witnesses, size_t most);
  /// Removes what has no bytes left, after a write to these.
  void tidy(ByteMask written);
  /// Bytes at which add() has dropped accesses.
  ByteMask crowded() const { return crowded_; }

 private:
  void drop_superseded();

  ByteMask crowded_ = 0;
};

/// All that it points to belongs to its ShadowMemory.
struct Line {
  /// With the GPU's scope, so that they never race with each other.
  struct Strong {
    AccessList reads;
    AccessList writes;
  };
  /// What the live writes wrote, where that is known.
  struct Values {
    ByteMask known = 0;
    std::array<uint8_t, kLineBytes> bytes;
  };

  explicit Line(ShadowMemory& memory) : reads(&memory), writes(&memory) {}

  Strong& ensure_strong();
  Values& ensure_values();

  AccessList reads;
  AccessList writes;
  Strong* strong = nullptr;
  Values* values = nullptr;
};

/// A CTA's shared or tensor memory.
class LocalShadow {
 public:
  /// Null beyond the largest memory, where an access faults.
  Line* find(uint64_t line);

 private:
  struct Memory {
    BlockStore store;
    ShadowMemory lines{store};
  };

  std::unique_ptr<Memory> memory_;
  std::vector<Line> lines_;
};

/// Counts what a launch's check holds beyond its live clusters.
class MemoryBudget {
 public:
  explicit MemoryBudget(uint64_t limit) : left_(static_cast<int64_t>(std::min(limit, ~0UL >> 1))) {}

  void spend(int64_t bytes) {
    if (bytes != 0 && left_.fetch_sub(bytes, std::memory_order_relaxed) < bytes) exhausted_ = true;
  }
  bool is_exhausted() const { return exhausted_.load(std::memory_order_relaxed); }

 private:
  alignas(64) std::atomic<int64_t> left_;
  alignas(64) std::atomic<bool> exhausted_ = false;
};

/// For any thread.
class GlobalShadow {
 public:
  /// Returns by how many bytes the shadow grew.
  template <typename Visit>
  int64_t visit(uint64_t line, Visit visit) {
    const uint64_t number = line / kPageLines;
    Shard& shard = shards_[number * 0x9e3779b97f4a7c15 >> 56];
    const std::lock_guard lock(shard.mutex);
    const size_t before = shard.memory ? shard.memory->taken_bytes() : 0;
    visit(shard.page(number, store_)[line % kPageLines]);
    return static_cast<int64_t>(shard.memory->taken_bytes() - before);
  }

  /// For a copy whose addresses are not known. It cannot race if nothing writes to its tensor.
  void read_somewhere_in(const trace::TensorMap& tensor, uint64_t element_bytes);
  /// Call when no thread visits any more.
  bool has_write_under_such_a_read() const;

 private:
  static constexpr size_t kPageLines = 8;
  /// By their numbers. Each is an array of kPageLines.
  using Pages = std::pmr::unordered_map<uint64_t, Line*>;

  struct alignas(64) Shard {
    Line* page(uint64_t number, BlockStore& store);

    std::mutex mutex;
    Pages* pages = nullptr;  ///< In `memory`, and never destroyed.
    std::optional<ShadowMemory> memory;
  };

  BlockStore store_;
  std::array<Shard, 256> shards_;
  std::mutex tensors_mutex_;
  std::set<std::pair<uint64_t, uint64_t>> tensors_;  ///< First and last line.
};

}  // namespace warplens::analysis::race
