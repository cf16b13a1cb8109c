// Follows the program's NVTX ranges. NVTX loads us through NVTX_INJECTION64_PATH at its first call,
// which may come before the driver's, so this needs nothing else of the runtime.
#pragma once

#include <cstdint>
#include <string_view>

namespace warplens::runtime {

using NvtxExportTable = const void* (*)(uint32_t table);

/// Hooks one copy of NVTX; each library of the program has its own. False if it cannot be hooked.
bool watch_nvtx(NvtxExportTable tables, std::string_view range_name);

/// Whether any thread has a range of that name open. PyTorch runs a backward pass on other threads
/// than the one that opened the range.
bool is_in_nvtx_range();

}  // namespace warplens::runtime
