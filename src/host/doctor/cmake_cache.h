#pragma once

#include <filesystem>

#include "host/doctor/report.h"

namespace warplens::doctor {

/// Looks for a build that enables CUPTI and has no library. Fails if `file` is no CMake cache.
Status check_cmake_cache(const std::filesystem::path& file, Report& report);

}  // namespace warplens::doctor
