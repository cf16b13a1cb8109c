// Sorts the records of one ring into a batch for each launch, and writes them.
#pragma once

#include <map>
#include <memory>
#include <shared_mutex>
#include <vector>

#include "runtime/launch_trace.h"

namespace warplens::runtime {

/// The launches in flight, by the tag in their records. Tag 0 is never given out.
class TagTable {
 public:
  uint32_t add(std::shared_ptr<LaunchTrace> trace);
  void remove(uint32_t tag);
  std::shared_ptr<LaunchTrace> find(uint32_t tag) const;

 private:
  mutable std::shared_mutex mutex_;
  std::map<uint32_t, std::shared_ptr<LaunchTrace>> traces_;
  uint32_t last_tag_ = 0;
};

/// One for each drain thread. A round is start(), add() for each record, reserve() and write().
class Sorter {
 public:
  enum class Verdict : uint8_t { kAdded, kUnknownTag, kImplausible };

  explicit Sorter(const TagTable& tags) : tags_(tags) {}

  void start();
  Verdict add(const rewrite::RecordHeader& header, const uint32_t* payload);

  /// One small record of a ring can stand for many of a trace.
  bool is_full() const {
    if (current_ >= used_) return false;
    const trace::RecordBatch& batch = piles_[current_].batch;
    return batch.heads().size_bytes() + batch.words().size_bytes() >= kFullBytes;
  }

  /// The launch of the record just given to add(), unless its tag was unknown.
  LaunchTrace& current_trace() const { return *piles_[current_].trace; }

  /// Fixes the place of every batch, which must be done before anyone else reads the ring. A
  /// thread may hold only one turn, so all but the last are written here.
  void reserve();

  /// Writes the last batch: the slow part, for which the ring need not be held.
  void write();

 private:
  static constexpr size_t kFullBytes = 512 << 10;

  struct Pile {
    uint32_t tag = 0;
    std::shared_ptr<LaunchTrace> trace;
    trace::RecordBatch batch;
  };

  bool select(uint32_t tag);

  const TagTable& tags_;
  std::vector<Pile> piles_;  ///< The first `used_` are in use; the rest keep their memory.
  size_t used_ = 0;
  size_t current_ = 0;
  uint64_t timestamp_ = 0;
  LaunchTrace::Turn last_turn_;
};

}  // namespace warplens::runtime
