// Recovers a kernel's tensors and tiles from its TMA transfers.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/cta_counts.h"
#include "trace/record.h"

namespace warplens::analysis {

/// A kernel may build a new map for every tile, so the list has an end.
inline constexpr size_t kMaxTensors = 1024;

/// Finds the block that a program moves as one. A swizzle limits a box's width, so a wide block is
/// several boxes that a warp copies in a row, to adjacent shared memory and under one mbarrier.
class BlockFinder {
 public:
  void add(uint64_t warp, const trace::TmaTransfer& transfer);

  /// The commonest block, outermost dimension first.
  std::vector<uint64_t> shape(const trace::TensorMap& map) const;

 private:
  using Extent = std::array<uint64_t, 5>;

  struct Run {
    uint32_t boxes = 0;
    uint32_t mbarrier = 0;
    uint32_t next_address = 0;
    std::array<int32_t, 5> low{};
    std::array<int32_t, 5> high{};
  };

  static void tally(const Run& run, const trace::TensorMap& map, std::map<Extent, uint64_t>& seen);

  std::map<uint64_t, Run> runs_;  ///< By warp.
  std::map<Extent, uint64_t> seen_;
};

/// The transfers through one tensor map.
struct TensorUse {
  uint64_t address = 0;
  trace::TmaKind kind = trace::TmaKind::kTiled;
  uint32_t rank = 0;
  uint32_t element_bytes = 0;
  trace::TensorMap map;                        ///< For kTiled.
  std::map<std::string, uint64_t> operations;  ///< By "load", "store", "reduce" and "prefetch".
  std::set<uint32_t> instructions;
  CtaCounts counts;
  uint64_t bytes = 0;
  uint64_t multicast_ops = 0;
  uint64_t out_of_bounds_ops = 0;
  BlockFinder blocks;
};

/// The copies with no tensor map that one instruction made.
struct BulkUse {
  uint32_t pc = 0;
  std::string sass;
  CtaCounts counts;
  uint64_t bytes = 0;
  uint32_t min_bytes = UINT32_MAX;
  uint32_t max_bytes = 0;
};

class TmaAnalysis {
 public:
  void add(const trace::Site& site, std::string_view sass, const trace::RecordHead& head,
           const trace::TmaTransfer& transfer);

  /// In the order of their first use.
  const std::vector<TensorUse>& tensors() const { return tensors_; }
  /// By `opcode_id`.
  const std::map<uint32_t, BulkUse>& bulk_copies() const { return bulk_copies_; }
  uint64_t total_ops() const { return total_ops_; }
  /// Transfers through maps beyond kMaxTensors.
  uint64_t unlisted_ops() const { return unlisted_ops_; }

  /// Triton source that makes the same tiled descriptors.
  std::string reconstruct_source() const;

 private:
  TensorUse* find_or_add(const trace::TmaTransfer& transfer);

  std::vector<TensorUse> tensors_;
  std::multimap<uint64_t, size_t> by_address_;
  std::map<uint32_t, BulkUse> bulk_copies_;
  uint64_t total_ops_ = 0;
  uint64_t unlisted_ops_ = 0;
};

/// "FLOAT16" and so on: cuda.h's names without their prefixes.
std::string data_type_name(const trace::TensorMap& map);
std::string swizzle_name(const trace::TensorMap& map);

/// The dimensions that the map has, innermost first. Strides are in bytes, from dimension 1.
std::vector<uint64_t> global_dims(const trace::TensorMap& map);
std::vector<uint64_t> global_strides(const trace::TensorMap& map);
std::vector<uint64_t> box_dims(const trace::TensorMap& map);

}  // namespace warplens::analysis
