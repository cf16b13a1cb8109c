// What `hang` and `analyze deadlock` make of a debugger's examinations.
#pragma once

#include "debugger/examination.h"
#include "report/collector.h"

namespace warplens::cli {

/// Returns their verdict lines, once for all processes that have the same.
std::string collect_examinations(std::span<const debugger::Examination> examinations,
                                 report::Collector& collector);

/// For a model: the registers and operands in the last sample of each process that hangs, once for
/// each instruction.
std::string debugger_evidence(std::span<const debugger::Examination> examinations);

}  // namespace warplens::cli
