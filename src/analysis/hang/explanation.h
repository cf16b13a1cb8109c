// A wait in words.
#pragma once

#include "analysis/evidence.h"
#include "analysis/hang/wait_graph.h"

namespace warplens::analysis::hang {

/// For those of the node's waiters that are at the same instruction and in the same CTA as `first`.
/// Its evidence holds only the listings.
Finding explain(const WaitNode& node, const Waiter& first, const Snapshot& snapshot);

/// Leaves out whom it waits for.
WaitGraph::Wait summarize(const WaitNode& node, const Snapshot& snapshot);

}  // namespace warplens::analysis::hang
