// Examines real processes and core dumps with the real cuda-gdb.
#pragma once

#include <atomic>
#include <memory>

#include "debugger/examination.h"

namespace warplens::debugger {

struct SessionOptions {
  std::filesystem::path cuda_gdb;
  Milliseconds timeout{};           ///< For each of its commands.
  std::filesystem::path dialogues;  ///< A folder to record them in, or empty.
  /// Hears at once of trouble that does not end the run. Any thread may call it.
  void (*warn)(const std::string&) = nullptr;
  std::shared_ptr<FrozenProcesses> frozen = std::make_shared<FrozenProcesses>(warn);
};

/// Attaches only where that is safe, and has detached when it returns. It attaches again after a
/// failure, a few times in a row. With `kUntilItEnds`, a failure means that it has given up.
Examination examine(const SessionOptions& options, pid_t pid, Patience patience,
                    const std::atomic<bool>& cancelled);

Examination examine(const SessionOptions& options, const std::filesystem::path& core,
                    const std::atomic<bool>& cancelled);

}  // namespace warplens::debugger
