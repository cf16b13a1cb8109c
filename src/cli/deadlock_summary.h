// CUTracer's account of a trace's warps: how many have each status, and which share a loop.
#pragma once

#include <nlohmann/json.hpp>

#include "cli/deadlock_trace.h"

namespace warplens::cli {

/// An entry of the report's `traces`.
nlohmann::ordered_json warps_json(const std::string& file, const std::string& kernel,
                                  const TraceEnd& end);
std::string warps_text(const nlohmann::ordered_json& entry);

}  // namespace warplens::cli
