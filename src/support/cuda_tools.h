// Finds NVIDIA's tools at run time: toolkit, PATH, pip and conda layouts, Triton's copies.
#pragma once

#include <filesystem>

#include "support/result.h"

namespace warplens {

/// WARPLENS_NVDISASM if set, else the first usable copy. The error names the remedy.
Result<std::filesystem::path> find_nvdisasm();

}  // namespace warplens
