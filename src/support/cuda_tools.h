// Finds NVIDIA's tools at run time: toolkit, PATH, pip and conda layouts, Triton's copies.
#pragma once

#include <filesystem>
#include <vector>

#include "support/result.h"

namespace warplens {

/// WARPLENS_NVDISASM if set, else the first usable copy. The error names the remedy.
Result<std::filesystem::path> find_nvdisasm();

/// The same, with WARPLENS_CUDA_GDB.
Result<std::filesystem::path> find_cuda_gdb();

/// The CUPTI libraries on this machine, best first; only WARPLENS_CUPTI if that is set. Copies that
/// the process has loaded come first, and bare sonames for the loader's own search come last.
std::vector<std::filesystem::path> cupti_candidates();

}  // namespace warplens
