// Runs trials on this machine, one at a time in each slot.
#pragma once

#include <memory>
#include <string_view>

#include "campaign/listener.h"
#include "campaign/runner.h"

namespace warplens::campaign {

inline constexpr const char* kVisibleDevicesVariable = "CUDA_VISIBLE_DEVICES";

/// A comma list of entries of CUDA_VISIBLE_DEVICES, or "all" for each GPU that is visible now.
Result<std::vector<std::string>> parse_gpus(std::string_view list);

/// One slot for each of `gpus`. With none, one slot that leaves CUDA_VISIBLE_DEVICES alone.
/// A timeout of zero means none. Warnings of residual memory go to `listener`.
std::unique_ptr<Runner> make_local_runner(std::vector<std::string> gpus, Listener listener);

}  // namespace warplens::campaign
