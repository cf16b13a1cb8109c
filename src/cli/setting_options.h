// The runtime's settings as flags of `trace` and `check`.
#pragma once

#include <map>

#include "cli/command.h"
#include "trace/settings.h"

namespace warplens::cli {

/// By variable; only those that were given.
using GivenSettings = std::map<std::string, std::string>;

/// The flag only notes its value in `given`, which is judged together with the environment.
Option setting_option(const trace::SettingSpec& spec, bool reads_variable, GivenSettings& given);

/// The words that shells offer as the value of the setting with this variable.
std::vector<std::string> setting_suggestions(std::string_view variable);

}  // namespace warplens::cli
