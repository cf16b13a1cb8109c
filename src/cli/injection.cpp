#include "cli/injection.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "cli/commands.h"
#include "cli/trace_advice.h"
#include "support/files.h"
#include "support/shell_words.h"
#include "support/text.h"

namespace warplens::cli {
namespace {

namespace fs = std::filesystem;

/// Sets a variable. If it is a setting's, the setting's other names must not outrank it.
void export_variable(const std::string& name, const std::string& value) {
  for (const trace::SettingSpec& spec : trace::setting_specs()) {
    const std::vector<const char*> names = spec.variables();
    if (std::ranges::find(names, name) == names.end()) continue;
    for (const char* other : names) {
      if (other == name && !value.empty()) break;
      ::unsetenv(other);
    }
  }
  ::setenv(name.c_str(), value.c_str(), 1);
}

/// What the command's VAR=x words replaced; nothing for a variable that was not set.
std::map<std::string, std::optional<std::string>> own_values;

void keep_own_value(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  own_values.try_emplace(name, value != nullptr ? std::optional<std::string>(value) : std::nullopt);
}

/// The command may change directory before it first uses the GPU.
void make_folders_absolute(trace::Settings& settings) {
  for (const trace::SettingSpec& spec : trace::setting_specs()) {
    const auto given = settings.given.find(spec.variable);
    if (!spec.folder || given == settings.given.end() || (settings.*spec.folder).empty()) continue;
    given->second = fs::absolute(given->second);
    for (const char* variable : spec.variables()) {
      if (!environment_value(variable).empty()) ::setenv(variable, given->second.c_str(), 1);
    }
  }
}

Status prepare_output_dir(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) return Error{"cannot create " + folder.native() + ": " + error.message()};
  if (::access(folder.c_str(), W_OK | X_OK) != 0) return file_error("write to", folder);
  return {};
}

Status export_library(const fs::path& library, const trace::Settings& settings) {
  if (!settings.launches.nvtx_range.empty()) {
    const std::string_view other = environment_value(trace::kNvtxInjectionVariable);
    if (!other.empty() && other != library.native()) {
      return Error{fmt::format("{} is already set to {}", trace::kNvtxInjectionVariable, other),
                   "NVTX loads one such library: unset it to use --nvtx-range"};
    }
    ::setenv(trace::kNvtxInjectionVariable, library.c_str(), 1);
  }
  ::setenv(kInjectionVariable, library.c_str(), 1);
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  ::setenv(trace::kRunStartVariable, std::to_string(now.count()).c_str(), 1);
  return {};
}

}  // namespace

std::set<std::string> export_flags(const std::map<std::string, std::string>& by_variable) {
  std::set<std::string> names;
  for (const auto& [variable, value] : by_variable) {
    export_variable(variable, value);
    names.insert(variable);
  }
  return names;
}

std::set<std::string> export_assignments(std::vector<std::string>& command) {
  std::set<std::string> names;
  while (!command.empty() && is_assignment(command[0])) {
    const size_t equals = command[0].find('=');
    keep_own_value(command[0].substr(0, equals));
    export_variable(command[0].substr(0, equals), command[0].substr(equals + 1));
    names.insert(command[0].substr(0, equals));
    command.erase(command.begin());
  }
  return names;
}

void withdraw_assignments() {
  for (const auto& [name, value] : std::exchange(own_values, {})) {
    value ? ::setenv(name.c_str(), value->c_str(), 1) : ::unsetenv(name.c_str());
  }
}

Status export_injection(const std::string& library, trace::Settings& settings) {
  WL_TRY(trace::check_format_available(settings.writer.format));
  WL_ASSIGN(const fs::path found, campaign::find_library(library));
  WL_TRY(export_library(found, settings));
  WL_TRY(prepare_output_dir(settings.output_dir));
  make_folders_absolute(settings);
  return {};
}

int execute(std::vector<std::string>& command) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  ::execvp(argv[0], argv.data());
  const Unrunnable failure = unrunnable(command[0]);
  return fail(failure.error, failure.status);
}

}  // namespace warplens::cli
