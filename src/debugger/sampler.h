// Looks at every warp's place, and closely at the clusters that stand for the others.
#pragma once

#include "debugger/code_reader.h"
#include "debugger/sample.h"

namespace warplens::debugger {

class Sampler {
 public:
  explicit Sampler(Console& console) : inspector_(console) {}
  Sampler(const Sampler&) = delete;

  /// One sample for each running launch.
  Result<std::vector<Sample>> take();

 private:
  Result<Sample> take(const RunningKernel& kernel, const std::vector<LanesAt>& all);

  Inspector inspector_;
  /// By device and launch, since a later kernel may be loaded at the same address.
  std::map<std::pair<uint32_t, uint64_t>, CodeReader> readers_;
};

}  // namespace warplens::debugger
