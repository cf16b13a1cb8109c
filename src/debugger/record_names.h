// What the writer and the reader of records must agree on.
#pragma once

#include <array>
#include <string_view>

namespace warplens::debugger {

/// In the order of Wait::Kind.
inline constexpr std::array<std::string_view, 5> kWaitNames{"mbarrier", "barrier",
                                                            "cluster_barrier", "warp_sync", "flag"};

inline constexpr std::string_view kOfProcess = "gdb_trace";
inline constexpr std::string_view kOfCoreDump = "gdb_direct";

}  // namespace warplens::debugger
