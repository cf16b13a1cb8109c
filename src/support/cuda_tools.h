// Finds NVIDIA's tools at run time: toolkit, PATH, pip and conda layouts, Triton's copies.
#pragma once

#include <filesystem>
#include <vector>

#include "support/result.h"

namespace warplens {

/// The program or library that holds this code.
std::filesystem::path own_binary();

/// WARPLENS_NVDISASM if set, else the first usable copy. The error names the remedy.
Result<std::filesystem::path> find_nvdisasm();

/// The same, with WARPLENS_CUDA_GDB.
Result<std::filesystem::path> find_cuda_gdb();

/// The same, with WARPLENS_COMPUTE_SANITIZER.
Result<std::filesystem::path> find_compute_sanitizer();

/// The CUPTI libraries on this machine, best first; only WARPLENS_CUPTI if that is set. Copies that
/// the process has loaded come first, and a bare soname stands for the loader's own choice. A major
/// that is too new for `driver`, by default the loaded libcuda, comes last.
std::vector<std::filesystem::path> cupti_candidates(const std::filesystem::path& driver = {});

/// The folders that this search looks in or, given a `root`, those of one installation.
std::vector<std::filesystem::path> cupti_folders(const std::filesystem::path& root = {});

/// What to say of CUPTI's error 39. `holder` is empty if CUPTI does not name the other tool.
Error cupti_conflict(const std::string& holder);

}  // namespace warplens
