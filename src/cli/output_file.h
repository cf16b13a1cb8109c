// Checks on a file that the user named for output, made before the work that would fill it.
#pragma once

#include <span>
#include <string>

#include "support/result.h"

namespace warplens::cli {

/// Fails if `output` is one of `inputs` under any name, a trace in one of those folders, or such a
/// trace's manifest.
Status check_not_an_input(const std::string& output, std::span<const std::string> inputs);

/// Creates its folder, and leaves the file itself alone.
Status check_writable(const std::string& output);

}  // namespace warplens::cli
