// How a trace's outcome starts when the watchdog has ended its program. Such a trace holds every
// record that its kernel had sent.
#pragma once

#include <string_view>

namespace warplens::analysis::hang {

inline constexpr std::string_view kEndedAsHung = "a kernel hung, and the program was ended";
inline constexpr std::string_view kEndedByTimeout = "a timeout ended the program";

}  // namespace warplens::analysis::hang
