// Which tracer the driver is told to load.
#pragma once

#include <filesystem>
#include <string>

#include "support/result.h"

namespace warplens::campaign {

inline constexpr const char* kInjectionVariable = "CUDA_INJECTION64_PATH";

/// Repeats kInjectionVariable in a trial, so that a `warplens trace` inside it does not take the
/// campaign's tracer for another tool's.
inline constexpr const char* kCampaignLibraryVariable = "WARPLENS_CAMPAIGN_LIBRARY";

/// The library that was built or installed with this program.
std::filesystem::path own_library();

/// `chosen`, or if that is empty the enclosing campaign's library or ours. The path is absolute.
Result<std::filesystem::path> find_library(const std::string& chosen);

}  // namespace warplens::campaign
