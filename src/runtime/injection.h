// The process's one runtime.
#pragma once

#include <filesystem>
#include <span>

#include "runtime/tracer.h"

namespace warplens::runtime {

/// Subscribes to CUPTI and traces until the process exits. The child of a fork is left alone: it
/// can use neither the parent's CUDA nor its threads.
Status inject(Environment environment, std::span<const std::filesystem::path> cupti_libraries);

}  // namespace warplens::runtime
