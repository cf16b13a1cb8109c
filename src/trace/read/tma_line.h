// Reads the payload of a tma_trace line.
#pragma once

#include "trace/read/json.h"
#include "trace/tma.h"

namespace warplens::trace {

/// What the line lacks stays zero: CUTracer 0.2 has no `tma_transfer_info` at all.
Result<TmaTransfer> parse_tma_line(JsonObject line);

/// Whether a TmaTransfer holds all of this `tma_transfer_info`, so that writing it loses nothing.
bool fits_a_transfer(JsonValue info);

}  // namespace warplens::trace
