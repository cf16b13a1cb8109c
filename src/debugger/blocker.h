// From where the debugger stopped some lanes to the instruction that holds them up.
#pragma once

#include "analysis/hang/state.h"
#include "analysis/kernel_code.h"

namespace warplens::debugger {

using analysis::hang::Wait;

/// All numbers are opcode_ids.
struct Blocker {
  uint32_t instruction = 0;
  Wait::Kind kind = Wait::Kind::kBarrier;
  /// What runs between the wait and the stop, from `first` up to `end`.
  uint32_t first = 0;
  uint32_t end = 0;

  bool is_loop() const { return kind == Wait::Kind::kMbarrier || kind == Wait::Kind::kFlag; }
};

/// What lanes that stay at `stop` must be waiting at.
std::optional<Blocker> find_blocker(const analysis::KernelCode& code,
                                    const trace::KernelInfo& kernel, uint32_t stop,
                                    bool is_divergent);

/// Whether the innermost loop there watches memory, so that going round it shows no progress.
bool is_in_polling_loop(const analysis::KernelCode& code, const trace::KernelInfo& kernel,
                        uint32_t stop);

}  // namespace warplens::debugger
