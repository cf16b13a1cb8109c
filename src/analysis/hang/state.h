// What a launch's warps are doing at one moment. A debugger, a traced run and a saved trace each
// fill in what they know; what is absent is not known.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "trace/writer.h"

namespace warplens::analysis::hang {

/// A warp, in a CTA of the same cluster.
struct WarpId {
  uint32_t rank = 0;
  uint32_t warp = 0;

  auto operator<=>(const WarpId&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct Wait {
  enum class Kind : uint8_t {
    kMbarrier,
    kBarrier,  ///< __syncthreads or a named barrier.
    kClusterBarrier,
    kWarpSync,
    kFlag,  ///< A loop that reads memory until it changes.
  };

  Kind kind = Kind::kBarrier;
  /// An mbarrier's offset in its CTA, a barrier's id, a flag's address, or the lanes awaited.
  std::optional<uint64_t> object;
  /// An mbarrier's awaited parity, a barrier's thread count (0 for the whole CTA), a flag's value.
  std::optional<uint64_t> value;
  bool flag_is_shared = false;
  /// The flag lies where the host or another GPU may write it.
  bool flag_is_external = false;
};

/// Lanes of a warp that are at one place. A divergent warp may have several.
struct WarpState {
  enum class Status : uint8_t {
    kBlocked,      ///< At `wait`, in every look.
    kLooping,      ///< Goes round one loop that is no known wait.
    kProgressing,  ///< Was seen to get further.
    kUnknown,
  };

  uint32_t warp = 0;  ///< In its CTA.
  uint32_t lanes = 0;
  Status status = Status::kUnknown;
  /// An opcode_id: the instruction that blocks, else the last one seen.
  std::optional<uint32_t> instruction;
  std::optional<Wait> wait;
};

struct MbarrierState {
  uint32_t expected = 0;
  uint32_t pending = 0;
  int64_t pending_bytes = 0;
  uint32_t parity = 0;  ///< Of the phase that is not yet complete.

  struct History {
    uint64_t phase = 0;            ///< How many have completed.
    std::optional<uint32_t> init;  ///< An opcode_id.
    uint64_t bytes_expected = 0;
    uint64_t bytes_delivered = 0;
    std::optional<uint32_t> expected_at;  ///< An opcode_id.
    std::vector<WarpId> arrived;          ///< In this phase.
    std::vector<WarpId> arrived_before;   ///< In any earlier one.
    std::vector<WarpId> passed_last;      ///< Have seen the latest phase complete.
    std::vector<uint32_t> arrived_by;     ///< The opcode_ids of all arrivals.
  };
  std::optional<History> history;
};

struct CtaState {
  std::array<uint32_t, 3> cta{};
  std::vector<WarpState> warps;                 ///< A warp that is not here has exited.
  std::map<uint32_t, MbarrierState> mbarriers;  ///< By offset.
  /// For each barrier id, a bit for each warp that has arrived, whether it waits or not.
  std::optional<std::map<uint32_t, uint32_t>> barrier_arrivals;
  /// A bit for each warp that has arrived at the cluster barrier.
  std::optional<uint32_t> cluster_arrivals;
};

struct Snapshot {
  /// Needs every instruction's text, with branch targets as offsets in their function, and the
  /// lines of those that warps are at.
  std::shared_ptr<const trace::KernelInfo> kernel;
  trace::LaunchInfo launch;
  /// The CTAs that are running, in any order. One that is not here has exited or not started.
  std::vector<CtaState> ctas;
  std::optional<uint64_t> finished_ctas;
  /// Whether something else on the GPU is running that could set a flag.
  bool others_are_running = false;
};

}  // namespace warplens::analysis::hang
