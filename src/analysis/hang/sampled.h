#pragma once

#include "analysis/hang/state.h"

namespace warplens::analysis::hang {

/// Keeps a snapshot of `launch` to what sampling lets one know. Clusters that are left out send
/// nothing, or not enough to tell what they wait for, so they may be running and may set any flag.
void allow_for_sampling(const trace::Selection& selection, const trace::LaunchInfo& launch,
                        Snapshot& snapshot);

}  // namespace warplens::analysis::hang
