// Warp-level MMA instructions, PTX's mma.sync. Their text says everything about their form.
#pragma once

#include "analysis/mma_decode.h"

namespace warplens::analysis {

/// Nothing for any instruction but HMMA, IMMA, QMMA, OMMA, BMMA and DMMA.
std::optional<MmaForm> parse_warp_mma(std::string_view sass);

}  // namespace warplens::analysis
