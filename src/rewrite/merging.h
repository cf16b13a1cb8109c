// Lets one probe send the records of the instructions that follow it, where they are certain to run
// with the same lanes and to read what the registers hold already. The records stay the same.
#pragma once

#include "rewrite/site_planner.h"

namespace warplens::rewrite {

/// Of one probe's instructions.
inline constexpr size_t kMostMergedInstructions = 64;

/// `sites` has a probe for each capture. Those that are merged away stay behind, empty.
void merge_probes(std::span<const sass::Instruction> function, trace::ModeSet modes,
                  std::span<InstructionProbes> probes, std::vector<ProbeSite>& sites);

}  // namespace warplens::rewrite
