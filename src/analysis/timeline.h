// From records with GPU times to what each warp spent its time on.
#pragma once

#include <functional>
#include <map>

#include "analysis/kernel_code.h"

namespace warplens::analysis {

struct Span {
  enum class Kind : uint8_t {
    kLife,     ///< From the warp's start to its last lane's exit, or to its last record.
    kWait,     ///< The probes' own time is outside it.
    kIssue,    ///< Of a copy or a product; it has no length.
    kProduct,  ///< A wgmma group, from when it can have begun to the wait that saw it done.
  };

  Kind kind = Kind::kLife;
  std::array<uint32_t, 3> cta{};
  uint64_t warp = 0;  ///< Grid-wide.
  uint32_t opcode_id = 0;
  int64_t start_ns = 0;  ///< From the first record, which need not be the earliest.
  int64_t end_ns = 0;
  bool is_unfinished = false;  ///< The trace ends inside it.

  bool operator==(const Span&) const = default;
};

/// Memory follows the number of warps, not of records.
class Timeline {
 public:
  Timeline(const KernelCode& code, std::function<void(const Span&)> sink)
      : code_(code), sink_(std::move(sink)) {}

  /// Passes over records that have no GPU time. False for those.
  bool add(const trace::Site& site, const trace::RecordHead& head);
  void finish();

 private:
  struct Mark {
    uint32_t opcode_id = 0;
    int64_t ns = 0;
  };
  struct Warp {
    std::array<uint32_t, 3> cta{};
    int64_t first_ns = 0;
    int64_t last_ns = 0;
    bool has_exit = false;
    std::optional<Mark> waiting;
    std::vector<Mark> products;
  };

  int64_t unwrapped(uint64_t timestamp);
  void end_wait(uint64_t id, Warp& warp, Mark end);

  const KernelCode& code_;
  std::function<void(const Span&)> sink_;
  std::map<uint64_t, Warp> warps_;
  std::optional<uint32_t> last_stamp_;
  int64_t last_ns_ = 0;
  int64_t latest_ns_ = 0;
};

}  // namespace warplens::analysis
