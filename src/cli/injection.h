// What `trace` and `check` do to the environment before they run a command.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "campaign/library.h"
#include "trace/settings.h"

namespace warplens::cli {

using campaign::kInjectionVariable;

/// Exports the flags' variables, and returns their names.
std::set<std::string> export_flags(const std::map<std::string, std::string>& by_variable);

/// Exports the command's leading VAR=x words and removes them. Returns the variables' names.
std::set<std::string> export_assignments(std::vector<std::string>& command);

/// Undoes that, so that a variable for the command cannot choose where --ai sends a report.
void withdraw_assignments();

/// Points the driver at `library`, or at ours if that is empty. Creates the output folder.
Status export_injection(const std::string& library, trace::Settings& settings);

/// Replaces this process. If that fails, it says why and returns the status that a shell would.
int execute(std::vector<std::string>& command);

}  // namespace warplens::cli
