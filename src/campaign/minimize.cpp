#include "campaign/minimize.h"

#include <algorithm>
#include <numeric>
#include <optional>

namespace warplens::campaign {
namespace {

using OnSmaller = std::function<Status(const PointSet&)>;

PointSet within(const PointSet& points, size_t begin, size_t end) {
  return {points.begin() + begin, points.begin() + end};
}

PointSet without(PointSet points, size_t begin, size_t end) {
  points.erase(points.begin() + begin, points.begin() + end);
  return points;
}

/// Most points can go, so each candidate assumes that the one before it reproduced.
Status drop_each(PointSet points, const Tester& test, const OnSmaller& on_smaller) {
  for (size_t kept = 0; kept < points.size(); ++kept) {
    size_t dropped = 0;
    const auto at = [&](size_t i) { return without(points, kept, kept + i + 1); };
    const auto take = [&](size_t i, bool reproduces) -> Result<bool> {
      if (!reproduces) return false;
      ++dropped;
      WL_TRY(on_smaller(at(i)));
      return true;
    };
    WL_TRY(test({points.size() - kept, at, take}));
    points = without(points, kept, kept + dropped);
  }
  return {};
}

Status ddmin(PointSet points, const Tester& test, const OnSmaller& on_smaller) {
  for (size_t chunks = 2; !points.empty();) {
    chunks = std::min(chunks, points.size());
    // One chunk is the whole set, and of two each is the other's complement.
    const size_t alone = chunks == 1 ? 0 : chunks;
    const size_t complements = chunks == 2 ? 0 : chunks;
    const auto at = [&](size_t i) {
      // Of the delays that expose a race, the last stands nearest to it. So later ones are kept.
      const size_t chunk = i < alone ? chunks - 1 - i : i - alone;
      const size_t begin = chunk * points.size() / chunks;
      const size_t end = (chunk + 1) * points.size() / chunks;
      return i < alone ? within(points, begin, end) : without(points, begin, end);
    };
    std::optional<size_t> found;
    const auto take = [&](size_t i, bool reproduces) -> Result<bool> {
      if (reproduces) found = i;
      return !reproduces;
    };
    WL_TRY(test({alone + complements, at, take}));
    if (found) {
      points = at(*found);
      WL_TRY(on_smaller(points));
      chunks = *found < alone ? 2 : std::max<size_t>(chunks - 1, 2);
    } else if (chunks < points.size()) {
      chunks *= 2;
    } else {
      break;
    }
  }
  return {};
}

}  // namespace

Status minimize(Strategy strategy, size_t count, const Tester& test, const OnSmaller& on_smaller) {
  PointSet points(count);
  std::iota(points.begin(), points.end(), 0U);
  return (strategy == Strategy::kLinear ? drop_each : ddmin)(std::move(points), test, on_smaller);
}

}  // namespace warplens::campaign
