// The exact bytes that TMA copies and tensor core instructions touch. Each function appends to
// `out`, or leaves it alone and returns false if it does not know the form or the form is
// impossible. Shared addresses are offsets in the CTA. A prefetch touches nothing.
#pragma once

#include "analysis/mma_decode.h"
#include "analysis/race/lines.h"
#include "trace/tma.h"

namespace warplens::analysis::race {

void add_range(uint64_t address, uint64_t bytes, Footprint& out);

/// The side of a copy that starts at `offset` in shared memory.
bool add_shared_side(const trace::TmaTransfer& transfer, uint32_t offset, Footprint& out);

/// The side in global memory, without the elements that lie outside the tensor. Unknown for
/// im2col loads, whose records lack the offsets.
bool add_global_side(const trace::TmaTransfer& transfer, Footprint& out);

/// What one warp's MMA reads from shared memory. On Hopper that is all of B, and the 16 rows of A
/// that belong to its place, 0 to 3, in the warpgroup; on Blackwell, all of both, or this
/// CTA's half of each if two CTAs share the MMA.
bool add_operands(const MmaExecution& mma, uint32_t warp_in_group, Footprint& out);

}  // namespace warplens::analysis::race
