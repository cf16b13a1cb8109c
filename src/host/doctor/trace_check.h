#pragma once

#include <filesystem>

#include "host/doctor/report.h"

namespace warplens::doctor {

struct TraceSetup {
  std::filesystem::path library;
  std::filesystem::path cupti;  ///< Empty to let the runtime search.
  int device = 0;
};

/// Traces a built-in kernel, and compares its result and its records with what they must be.
void check_trace(const TraceSetup& setup, Report& report);

}  // namespace warplens::doctor
