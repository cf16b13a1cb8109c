// Python's frames, through the C API of whichever CPython 3.9 or later the process has loaded.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace warplens::runtime {

enum class Gil : uint8_t { kOnlyIfHeld, kTake };

/// "file:line in function" for the calling thread, outermost first. Empty if it runs no Python, or
/// if the GIL is not to be had within a second.
std::vector<std::string> python_frames(Gil gil);

}  // namespace warplens::runtime
