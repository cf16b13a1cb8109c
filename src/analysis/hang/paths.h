// Where a warp can go from an instruction.
#pragma once

#include <map>

#include "analysis/kernel_code.h"

namespace warplens::analysis::hang {

/// Remembers its answers, so it is for one thread.
class Paths {
 public:
  Paths(const trace::KernelInfo& kernel, const KernelCode& code);

  /// The instructions with a role that may run after `from`, by opcode_id.
  const std::vector<uint32_t>& ahead_of(uint32_t from);

  /// Whether the loop around a wait can end by a counter, a clock or another wait, or does other
  /// work.
  bool may_give_up(uint32_t wait);

 private:
  std::vector<uint32_t> successors(uint32_t at) const;
  std::vector<uint32_t> shortest_loop(uint32_t through) const;
  bool leaves(uint32_t branch, const std::vector<uint32_t>& loop) const;
  bool find_whether_it_gives_up(uint32_t wait) const;

  const trace::KernelInfo& kernel_;
  const KernelCode& code_;
  std::vector<uint32_t> return_places_;
  std::map<uint32_t, std::vector<uint32_t>> ahead_;
  std::map<uint32_t, bool> gives_up_;
};

}  // namespace warplens::analysis::hang
