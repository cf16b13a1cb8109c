// `warplens doctor`. It loads NVIDIA's code only in child processes, and changes nothing.
#pragma once

#include <filesystem>

#include "host/doctor/report.h"

namespace warplens::doctor {

/// An empty path was not given.
struct Options {
  std::filesystem::path library;  ///< libwarplens.so.
  std::filesystem::path cupti;
  std::filesystem::path binary;
  std::filesystem::path cmake_cache;
  bool no_gpu = false;
};

/// Fails only if `binary` or `cmake_cache` cannot be read. It forks: call it with no other thread.
Result<Report> examine(const Options& options);

}  // namespace warplens::doctor
