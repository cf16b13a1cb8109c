// What one stop of the debugger showed of one launch.
#pragma once

#include <string>

#include "analysis/hang/state.h"
#include "debugger/inspector.h"

namespace warplens::debugger {

/// What a TMA or MMA instruction addresses, under CUTracer's keys.
struct Evidence {
  std::string type;
  std::map<std::string, uint64_t> addresses;
  std::map<std::string, std::vector<uint64_t>> lists;
  std::vector<int32_t> coordinates;
};

struct LanesSample {
  LanesAt at;
  uint32_t observed = 0;            ///< An opcode_id.
  std::optional<uint32_t> blocker;  ///< The same. It comes with `wait`.
  std::optional<analysis::hang::Wait> wait;
  std::optional<analysis::hang::MbarrierState> mbarrier;
  std::optional<Focus> focus;  ///< Absent if that failed.
  std::map<std::string, uint32_t> registers;
  std::vector<std::string> read_errors;
  std::vector<Evidence> evidence;
  /// Of the registers that waiting leaves alone. One warp of those at a place in a CTA has it.
  std::optional<uint64_t> register_hash;
  bool only_polls = false;  ///< In a loop that watches memory but is no known wait.
};

struct Sample {
  uint64_t stop = 0;   ///< Counts the debugger's stops.
  Milliseconds ran{};  ///< How long the process has run since the first.
  uint32_t device = 0;
  std::shared_ptr<const trace::KernelInfo> kernel;
  trace::LaunchInfo launch;
  std::vector<LanesSample> lanes;  ///< Of whole representative clusters.

  // These cover every running CTA.
  uint64_t warps = 0;
  uint64_t waiting_warps = 0;
  uint64_t ctas_hash = 0;
  uint64_t waits_hash = 0;
};

/// FNV-1a over words, which a recording can rely on.
inline void mix(uint64_t& hash, uint64_t value) {
  constexpr uint64_t kPrime = 0x100000001b3;
  hash = (hash ^ hash >> 32 ^ value) * kPrime + 1;
}

}  // namespace warplens::debugger
