// Searches for a small set of points that still reproduces. It knows nothing of trials or files.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "support/result.h"

namespace warplens::campaign {

/// Ascending.
using PointSet = std::vector<uint32_t>;

enum class Strategy : uint8_t {
  kLinear,  ///< Drops each point in turn.
  kBisect,  ///< Zeller's ddmin. No single point of its result can be dropped.
};

/// Sets to test. They do not depend on each other's verdicts, so several may be tested at once.
struct Candidates {
  size_t count = 0;
  std::function<PointSet(size_t)> at;
  /// To be called in order, until it returns false.
  std::function<Result<bool>(size_t, bool reproduces)> take;
};

using Tester = std::function<Status(const Candidates&)>;

/// Starts from the points 0 to `count` - 1, which reproduce. Each set that `on_smaller` receives
/// reproduces and is a subset of the one before; the last is the result, and may be empty.
Status minimize(Strategy strategy, size_t count, const Tester& test,
                const std::function<Status(const PointSet&)>& on_smaller);

}  // namespace warplens::campaign
