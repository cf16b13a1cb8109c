// Reads what the lanes in focus wait for, from their registers and from memory.
#pragma once

#include "debugger/blocker.h"
#include "debugger/sample.h"

namespace warplens::debugger {

/// The layout is observed on Hopper, not documented. Nothing for a word that does not fit it.
std::optional<analysis::hang::MbarrierState> decode_mbarrier(uint64_t word);

/// Fills in the registers, the wait's object and the evidence. What fails goes to `read_errors`.
void read_operands(Inspector& inspector, const analysis::KernelCode& code,
                   const std::optional<Blocker>& blocker, LanesSample& lanes);

/// Over every register that the kernel uses, but those that a blocker's loop writes.
Result<uint64_t> hash_registers(Console& console, const analysis::KernelCode& code,
                                const std::optional<Blocker>& blocker);

}  // namespace warplens::debugger
