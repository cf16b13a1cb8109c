// The sets of shared bytes that a kernel's accesses touch. Loops and CTAs repeat a few hundred of
// them, so which of them overlap is worked out once.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <memory>
#include <memory_resource>
#include <mutex>
#include <span>

#include "analysis/race/clock.h"
#include "analysis/race/lines.h"
#include "trace/record.h"

namespace warplens::analysis::race {

/// Equal keys mean equal bytes.
struct PatternKey {
  enum class Kind : uint8_t {
    kLanes,     ///< `words` has each lane's offset, and zero for the inactive ones.
    kRanges,    ///< `words` has pairs of an offset and a length.
    kOperands,  ///< `words` has what decides an MMA's operands.
  };

  std::array<uint32_t, trace::kLanes> words{};
  Lanes lanes = 0;
  uint16_t lane_bytes = 0;
  Kind kind = Kind::kLanes;
  bool writes = false;

  bool operator==(const PatternKey&) const = default;
};

class Pattern {
 public:
  /// A pattern that shares bytes with this one, where at least one of the two writes.
  struct Conflict {
    uint32_t id = 0;
    uint16_t shared_lines = 0;
    bool is_covered = false;  ///< All its bytes are among this one's.
  };

  Pattern(uint32_t number, const PatternKey& given, Footprint footprint);

  /// Has all the patterns that the calling thread has been given, and may have newer ones.
  std::span<const Conflict> conflicts() const {
    const uint32_t count = conflict_count_.load(std::memory_order_acquire);
    return {conflicts_.load(std::memory_order_acquire), count};
  }
  ByteMask bytes_in(uint64_t line) const;

  const PatternKey key;
  const uint32_t id;
  const Footprint lines;  ///< In order, and each once.
  const uint32_t bytes;
  const bool lanes_overlap;

 private:
  friend class PatternCatalog;

  std::atomic<Conflict*> conflicts_ = nullptr;
  std::atomic<uint32_t> conflict_count_ = 0;
};

/// For any thread. It only grows, and frees nothing that a reader may hold, so find() needs no
/// lock.
class PatternCatalog {
 public:
  static constexpr size_t kMostPatterns = 8192;
  static constexpr size_t kMostBytes = 16 << 20;

  const Pattern* find(const PatternKey& key) const;
  /// Null once it is full, which addresses that depend on data soon bring about.
  const Pattern* add(const PatternKey& key, const Footprint& footprint);
  bool is_full() const { return is_full_.load(std::memory_order_relaxed); }
  size_t held_bytes() const { return held_bytes_; }

 private:
  using Table = std::vector<std::atomic<const Pattern*>>;
  struct User {
    ByteMask bytes = 0;
    uint32_t id = 0;
  };

  void link_conflicts(Pattern& pattern);
  void append(Pattern& pattern, Pattern::Conflict conflict);
  void publish(const Pattern& pattern);

  std::atomic<const Table*> table_ = nullptr;
  std::atomic<bool> is_full_ = false;

  alignas(64) std::mutex mutex_;
  std::deque<Pattern> patterns_;
  std::deque<Table> tables_;
  std::vector<std::array<std::vector<User>, 2>> users_;  ///< By line: readers, then writers.
  std::pmr::monotonic_buffer_resource conflict_memory_;
  std::atomic<size_t> held_bytes_ = 0;
};

/// Hands a kernel's catalog from launch to launch.
class KernelPatterns {
 public:
  /// By all kernels of the process, between their launches.
  static constexpr size_t kMostKeptBytes = 128 << 20;

  explicit KernelPatterns(const trace::KernelInfo& /*kernel*/) {}
  ~KernelPatterns();

  /// Null if a single launch has filled a catalog.
  std::shared_ptr<PatternCatalog> for_launch() const;
  void after_launch() const;

 private:
  mutable std::mutex mutex_;
  mutable std::shared_ptr<PatternCatalog> catalog_ = std::make_shared<PatternCatalog>();
  mutable uint64_t launches_ = 0;
  mutable size_t kept_bytes_ = 0;
};

}  // namespace warplens::analysis::race
