// How the tracer tells a campaign what it did. Each line is one of these and a mangled name.
#pragma once

#include <string_view>

namespace warplens::trace {

inline constexpr std::string_view kDelayedReceipt = "delayed ";
/// A launch of the kernel ran without its delays after all.
inline constexpr std::string_view kNativeReceipt = "native ";

}  // namespace warplens::trace
