#pragma once

#include "trace/settings.h"

namespace warplens::trace {

/// Checks the delay settings together, loads a replay, and settles the seed and the policy.
Status settle_delays(Settings& settings);

}  // namespace warplens::trace
