// What all commands share: their exit statuses, and how they speak to the user.
#pragma once

#include <string>

#include "support/result.h"

namespace warplens::cli {

inline constexpr int kExitFailure = 1;
inline constexpr int kExitUsage = 2;

/// Prints "Error: ..." and returns `status`.
int fail(const Error& error, int status = kExitFailure);
void warn(const std::string& warning);

/// Text from a file, with the control characters that a terminal would obey replaced.
std::string printable(std::string text);

}  // namespace warplens::cli
