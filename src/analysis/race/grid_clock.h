// A Clock for each of any number of clusters. When thousands of CTAs count themselves done, each
// learns of all before it; so versions share their structure, and a join costs what differs.
#pragma once

#include <memory>

#include "analysis/geometry.h"
#include "analysis/race/clock.h"

namespace warplens::analysis::race {

class GridClock {
 public:
  GridClock() = default;
  GridClock(ClusterId cluster, const Clock& clock);

  bool empty() const { return !root_; }
  const Clock* find(ClusterId cluster) const;
  void join(const GridClock& other);

  struct Node;

 private:
  std::shared_ptr<const Node> root_;
};

}  // namespace warplens::analysis::race
