// A trial as journals and reports hold it.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "campaign/trial_record.h"

namespace warplens::campaign {

nlohmann::ordered_json trial_json(const TrialRecord& record);

/// Throws nlohmann's exceptions for a missing key or a wrong type.
std::optional<TrialRecord> trial_of_json(const nlohmann::ordered_json& object);

}  // namespace warplens::campaign
