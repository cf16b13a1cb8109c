// Samples a process through a console until there is a verdict.
#pragma once

#include <sys/types.h>

#include <filesystem>

#include "debugger/frozen_processes.h"
#include "debugger/verdict.h"

namespace warplens::debugger {

enum class Patience : uint8_t {
  kFirstVerdict,  ///< Progress settles it, and so does a long while with no proof.
  kUntilItEnds,   ///< Only a hang does.
};

struct Examination {
  pid_t pid = 0;
  std::vector<Sample> samples;  ///< The latest ones.
  Verdict verdict;
  std::optional<Error> failure;  ///< Then there is no verdict.
  Milliseconds ran{};            ///< How long it, and all processes beside it, surely ran.
  bool has_doubted = false;      ///< A late stop was passed over.
  /// The last stop was late and may have lacked warps, which a detach would leave stopped for good.
  bool may_be_frozen = false;
};

/// Attaches, and goes on with an examination, of which a new one has only its pid. Whoever owns the
/// console detaches.
Examination examine_process(Console& console, Examination examination, Patience patience,
                            FrozenProcesses& frozen);

/// Attaches, and returns whether it got to a stop from which a detach resumes the GPU.
Result<bool> thaw(Console& console, const Examination& examination);

Examination examine_core(Console& console, const std::filesystem::path& core);

}  // namespace warplens::debugger
