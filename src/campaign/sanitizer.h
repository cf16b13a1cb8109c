// The command line for a run under NVIDIA's compute-sanitizer.
#pragma once

#include "campaign/listener.h"
#include "support/result.h"

#include <filesystem>
#include <vector>

namespace warplens::campaign {

struct SanitizerOptions {
  std::string tool = "racecheck";
  std::filesystem::path program;  ///< Searched for if empty.
  std::filesystem::path output_dir = ".";

  std::filesystem::path log() const { return output_dir / (tool + ".log"); }
};

/// The words that go before the command. Creates the log's folder.
Result<std::vector<std::string>> sanitizer_words(const SanitizerOptions& options,
                                                 const Listener& listener);

}  // namespace warplens::campaign
