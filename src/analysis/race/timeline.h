// A violation's evidence, from what its cluster remembers at the moment that it is found.
#pragma once

#include "analysis/evidence.h"
#include "analysis/race/cluster.h"

namespace warplens::analysis::race {

/// `finding` is the violation in words.
Evidence evidence_of(const Violation& violation, const Finding& finding, const Cluster& cluster);

}  // namespace warplens::analysis::race
