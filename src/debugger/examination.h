// Samples a process through a console until there is a verdict.
#pragma once

#include <sys/types.h>

#include <filesystem>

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
};

/// Attaches. Whoever owns the console detaches.
Examination examine_process(Console& console, pid_t pid, Patience patience);

Examination examine_core(Console& console, const std::filesystem::path& core);

}  // namespace warplens::debugger
