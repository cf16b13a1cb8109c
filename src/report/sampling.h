// How a report names what `check --fast` leaves out.
#pragma once

#include "report/report.h"
#include "trace/writer.h"

namespace warplens::report {

Skipped skipped_repeats(uint32_t launches_per_shape, uint64_t count);

/// None if every cluster of the launch is checked.
std::optional<Skipped> skipped_clusters(const trace::Selection& selection,
                                        const trace::LaunchInfo& launch);

}  // namespace warplens::report
