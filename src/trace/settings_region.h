// The settings of one region of a process, which come from its options and not from a command line.
#pragma once

#include <functional>

#include "trace/settings.h"

namespace warplens::trace {

/// Repeats CUDA_INJECTION64_PATH while that is set only for the regions of one process, so that its
/// children know to disregard it.
inline constexpr const char* kRegionsVariable = "WARPLENS_REGIONS";
bool injection_is_for_regions();

/// As settings_from_environment, with the variables' values from `value_of`.
Result<Settings> settings_from(const std::function<std::string_view(const char*)>& value_of,
                               const std::set<std::string>& set_by_flag);

/// Each option is `NAME=VALUE`, where NAME is a long flag with underscores: one of `check` if there
/// is a `results_dir`, and otherwise one of `trace`. Variables count as they do for that command.
Result<Settings> region_settings(std::span<const std::string> options,
                                 const std::string& results_dir);

}  // namespace warplens::trace
