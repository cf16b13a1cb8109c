// The files that stress and reproduce leave for the user.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "campaign/listener.h"
#include "support/result.h"

namespace warplens::campaign {

struct Outputs {
  std::filesystem::path config;
  std::filesystem::path report;
  std::filesystem::path log;
};

/// Gives each file that was not `chosen` its `usual` name in `folder`. Checks that each can be
/// written, and that none is another of them or one of `inputs`.
Result<Outputs> prepare_outputs(const std::filesystem::path& folder, Outputs chosen,
                                const Outputs& usual, std::span<const std::string> inputs = {});

/// For a campaign that found no config. Renames an earlier one's, which would pass for its result.
void set_aside_earlier_config(const std::filesystem::path& config, const Listener& listener);

}  // namespace warplens::campaign
