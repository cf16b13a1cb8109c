// Counts each warp's instructions between pairs of clock reads, as Proton's scopes make them.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "trace/record.h"

namespace warplens::analysis {

/// One launch's histogram. It holds the open regions and the rows not yet taken. Not thread-safe.
class Histogram {
 public:
  /// Counts the records of the kernel's opcode_only sites.
  explicit Histogram(const trace::KernelInfo& kernel);

  /// Each warp's records must come in the order in which it executed them.
  void add(const trace::RecordBatch& batch);

  /// The CSV text of the regions closed since the last call. The first row brings the header, so
  /// a launch with no region gives no text, and should get no file.
  std::string take_csv();

  /// Closes the regions that are still open, then does the same.
  std::string finish();

 private:
  static constexpr uint32_t kNotCounted = UINT32_MAX;

  struct SiteRole {
    uint32_t mnemonic = kNotCounted;  ///< Index in `mnemonics_`.
    bool reads_clock = false;
  };

  struct Warp {
    uint64_t region = 0;
    std::vector<uint64_t> counts;  ///< By mnemonic; empty outside a region.
  };

  void close_region(uint64_t warp_id, Warp& warp);

  std::vector<std::string> mnemonics_;  ///< Sorted.
  std::vector<SiteRole> roles_;
  std::unordered_map<uint64_t, Warp> warps_;
  std::string csv_;
  bool has_header_ = false;
};

}  // namespace warplens::analysis
