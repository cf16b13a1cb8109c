// What looping warps wait for, in traces that have no race records to say so.
#pragma once

#include <map>

#include "analysis/hang/loops.h"
#include "analysis/hang/state.h"
#include "analysis/kernel_code.h"

namespace warplens::analysis::hang {

class Polls {
 public:
  explicit Polls(const std::shared_ptr<const trace::KernelInfo>& kernel);

  void add(const trace::Site& site, const trace::RecordHead& head,
           std::span<const uint32_t> payload);

  /// The warp as blocked, if its loop does nothing but poll or it is at a cluster barrier.
  /// Registers that the records lack leave the wait's object and value unknown.
  std::optional<WarpState> blocked_state(const LiveWarp& warp, uint32_t index_in_cta) const;

 private:
  std::optional<Wait::Kind> kind_of(uint32_t instruction) const;

  std::shared_ptr<const KernelCode> code_;
  std::unordered_map<uint64_t, WarpState> latest_;  ///< By warp, until it exits.
};

}  // namespace warplens::analysis::hang
