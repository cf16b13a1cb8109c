// The parts of a kernel that evidence quotes.
#pragma once

#include "analysis/evidence.h"
#include "trace/record.h"

namespace warplens::analysis {

/// With only the innermost frame in the kernel's own file, since the innermost of all is often a
/// header's.
CodePlace brief_place_of(const trace::KernelInfo& kernel, uint32_t opcode_id);

Listing listing_around(const trace::KernelInfo& kernel, uint32_t opcode_id);

}  // namespace warplens::analysis
