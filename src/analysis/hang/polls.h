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

  /// The warp as blocked, if it does nothing new but try one wait again. That takes no regular
  /// loop, and leaves it to the caller whether the wait has lasted.
  std::optional<WarpState> retried_state(const LiveWarp& warp, uint32_t index_in_cta) const;

 private:
  struct Latest {
    WarpState state;
    uint64_t ns = 0;
    uint64_t tries = 0;  ///< Of this wait, with no other between them.
    uint64_t steps_since = 0;
  };

  std::optional<Wait::Kind> kind_of(uint32_t instruction) const;

  std::shared_ptr<const KernelCode> code_;
  std::unordered_map<uint64_t, Latest> latest_;  ///< By warp, until it exits.
};

}  // namespace warplens::analysis::hang
