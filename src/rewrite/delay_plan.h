// Chooses a kernel's delays, from the seed or from a replay.
#pragma once

#include <map>
#include <memory>

#include "rewrite/delay.h"
#include "rewrite/rewrite.h"
#include "rewrite/scratch.h"

namespace warplens::rewrite {

struct DelayPlan {
  std::map<uint32_t, InstructionDelay> by_opcode_id;
  uint32_t visit_counters = 0;
  std::shared_ptr<const AppliedDelays> applied;  ///< Null in a run without delays.
};

DelayPlan plan_delays(const KernelCode& code, const trace::KernelInfo& info, const ProbePlan& plan,
                      const Scratch& scratch, const sass::Arch& arch);

}  // namespace warplens::rewrite
