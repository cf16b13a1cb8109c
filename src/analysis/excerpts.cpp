#include "analysis/excerpts.h"

#include <algorithm>

#include "analysis/kernel_code.h"

namespace warplens::analysis {

CodePlace brief_place_of(const trace::KernelInfo& kernel, uint32_t opcode_id) {
  const CodePlace whole = place_of(kernel, opcode_id);
  CodePlace brief{.pc = whole.pc, .sass = whole.sass};
  if (!whole.frames.empty()) {
    brief.frames.push_back(
        *std::ranges::find(whole.frames, whole.frames.back().file, &SourceFrame::file));
  }
  return brief;
}

Listing listing_around(const trace::KernelInfo& kernel, uint32_t opcode_id) {
  constexpr size_t kReach = 5;
  const uint32_t function = kernel.instructions.at(opcode_id).function;
  const size_t end = std::min(kernel.instructions.size(), opcode_id + kReach + 1);
  Listing listing;
  for (size_t i = opcode_id - std::min<size_t>(opcode_id, kReach); i < end; ++i) {
    const trace::InstructionInfo& info = kernel.instructions[i];
    if (info.function == function && !info.sass.empty()) listing.push_back({info.pc, info.sass});
  }
  return listing;
}

}  // namespace warplens::analysis
