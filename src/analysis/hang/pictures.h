// A hang's evidence: its cluster's wait-for graph, and a map of the whole launch.
#pragma once

#include "analysis/evidence.h"
#include "analysis/hang/wait_graph.h"

namespace warplens::analysis::hang {

/// The waits nearest to `nodes[own]` are kept if there are too many.
WaitGraph draw_wait_graph(const std::vector<WaitNode>& nodes, size_t own, const Snapshot& snapshot);

/// The running CTAs, in groups whose warps are in the same states.
class CtaGroups {
 public:
  explicit CtaGroups(const Snapshot& snapshot);

  /// The group of `own`, and then the largest.
  WarpMap draw(const CtaState& own) const;

 private:
  const Snapshot& snapshot_;
  std::vector<std::vector<const CtaState*>> groups_;
};

}  // namespace warplens::analysis::hang
