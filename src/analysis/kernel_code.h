// A trace's instruction table, parsed.
#pragma once

#include "analysis/finding.h"
#include "sass/ordering.h"
#include "trace/record.h"

namespace warplens::analysis {

/// Its lists are indexed by opcode_id.
struct KernelCode {
  explicit KernelCode(const trace::KernelInfo& kernel);

  sass::Arch arch;
  std::vector<sass::Instruction> instructions;
  sass::KernelOrdering ordering;
};

CodePlace place_of(const trace::KernelInfo& kernel, uint32_t opcode_id);

}  // namespace warplens::analysis
