// The waits of one cluster in which no warp runs, and which of them hold up which.
#pragma once

#include <set>
#include <string_view>

#include "analysis/geometry.h"
#include "analysis/hang/paths.h"
#include "analysis/hang/state.h"

namespace warplens::analysis::hang {

namespace cause {
inline constexpr std::string_view kMissingArrivals = "missing-arrivals";
inline constexpr std::string_view kMissingBytes = "missing-bytes";
inline constexpr std::string_view kWrongPhase = "wrong-phase";
inline constexpr std::string_view kBarrierCount = "barrier-count";
inline constexpr std::string_view kSkippedClusterBarrier = "skipped-cluster-barrier";
inline constexpr std::string_view kFlagNeverSet = "flag-never-set";
inline constexpr std::string_view kCircularWait = "circular-wait";
inline constexpr std::string_view kMissingLanes = "missing-lanes";
inline constexpr std::string_view kBehindAnother = "behind-another-wait";
inline constexpr std::string_view kUnknown = "unknown";
}  // namespace cause

struct Waiter {
  WarpId id;
  const CtaState* cta = nullptr;
  const WarpState* state = nullptr;  ///< Has a wait and an instruction.
  uint32_t instruction = 0;
};

/// All who wait on one barrier or flag.
struct WaitNode {
  Wait wait;
  std::vector<Waiter> waiters;
  const MbarrierState* mbarrier = nullptr;
  uint32_t arrived_warps = 0;  ///< At a CTA's barrier, a bit for each.
  /// Those that have not signalled and wait elsewhere: with a way to the signal, and with none.
  std::vector<Waiter> awaited;
  std::vector<Waiter> unable;
  std::set<size_t> depends_on;
  std::string_view cause = cause::kBehindAnother;

  bool is_root() const { return cause != cause::kBehindAnother; }
};

std::vector<WaitNode> build_wait_graph(const std::vector<const CtaState*>& cluster,
                                       const Geometry& geometry, const KernelCode& code,
                                       Paths& paths);

}  // namespace warplens::analysis::hang
