// What each warp's latest instructions say about it, in CUTracer's terms. A loop is no proof of a
// hang: it may be finite.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "analysis/id_set.h"
#include "trace/record.h"

namespace warplens::analysis::hang {

enum class Activity : uint8_t { kProgressing, kLooping, kBarrier };

/// "PROGRESSING", "LOOPING" or "BARRIER".
std::string_view activity_name(Activity activity);

struct LiveWarp {
  trace::RecordHead last;
  uint32_t instruction = 0;  ///< The opcode_id of `last`.
  Activity activity = Activity::kProgressing;
  std::vector<uint32_t> loop;  ///< Its opcode_ids in order, from the lowest; empty with no loop.
  uint64_t repeats = 0;
  bool spins = false;    ///< Its latest records repeat earlier ones, registers included.
  uint64_t news_ns = 0;  ///< The timestamp of its last record that did not.
};

/// Holds a window for each live warp, and a bit for each that has exited.
class LoopTracker {
 public:
  explicit LoopTracker(std::shared_ptr<const trace::KernelInfo> kernel);

  /// Follows one of reg_trace and opcode_only, but takes any mode. Returns whether the record is
  /// part of a spin that earlier ones have shown in full.
  bool add(const trace::Site& site, const trace::RecordHead& head,
           std::span<const uint32_t> payload);

  std::vector<LiveWarp> live() const;
  /// In no order.
  std::vector<uint64_t> finished() const;

 private:
  static constexpr uint32_t kWindow = 64;

  struct Warp {
    trace::RecordHead last;
    std::array<uint32_t, kWindow> instructions{};
    uint64_t executed = 0;
    uint32_t period = 0;
    uint64_t in_period = 0;  ///< How many of the latest instructions equal the one a period before.
    std::array<uint64_t, kWindow> states{};
    uint32_t next_state = 0;
    uint64_t without_news = 0;
    uint64_t news_ns = 0;

    /// 1 is the latest.
    uint32_t ago(uint32_t steps) const { return instructions[(executed - steps) % kWindow]; }
    void step(uint32_t instruction);
  };

  std::string_view text_of(const Warp& warp) const;
  bool has_exited(const Warp& warp) const;
  void forget_exited();

  std::shared_ptr<const trace::KernelInfo> kernel_;
  std::optional<trace::Mode> followed_;
  std::unordered_map<uint64_t, Warp> warps_;
  size_t forget_at_ = 0;
  IdSet finished_;
};

}  // namespace warplens::analysis::hang
