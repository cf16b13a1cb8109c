// The verdict on CUTracer's debugger records, which hold only the instructions that warps were at.
#pragma once

#include "debugger/verdict.h"

namespace warplens::debugger {

struct PeerRecord {
  Dim3 cta{};
  uint32_t warp = 0;
  uint32_t lanes = 0;
  uint32_t pc = 0;
  std::string sass;
};

Verdict judge_peer_records(std::span<const PeerRecord> records, const std::string& kernel);

}  // namespace warplens::debugger
