#include "trace/settings_region.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/text.h"

namespace warplens::trace {
namespace {

/// A region takes the place of these.
bool marks_a_range(const SettingSpec& spec) {
  return spec.long_flag() == "--nvtx-range" || spec.long_flag() == "--profiler-api";
}

std::string option_name(const SettingSpec& spec) {
  std::string name(spec.long_flag().substr(2));
  std::ranges::replace(name, '-', '_');
  return name;
}

}  // namespace

bool injection_is_for_regions() {
  const std::string_view library = environment_value(kRegionsVariable);
  return !library.empty() && library == environment_value("CUDA_INJECTION64_PATH");
}

Result<Settings> region_settings(std::span<const std::string> options,
                                 const std::string& results_dir) {
  const bool checks = !results_dir.empty();
  std::map<std::string, const SettingSpec*> specs;
  std::map<std::string, std::string> values;
  for (const SettingSpec& spec : setting_specs()) {
    if (marks_a_range(spec) || !(checks ? spec.is_flag_of_check() : spec.is_flag_of_trace()))
      continue;
    specs[option_name(spec)] = &spec;
    if (checks && spec.under_check != UnderCheck::kFlagOrVariable) continue;
    for (const char* variable : spec.variables()) values[variable] = environment_value(variable);
  }
  if (checks) {
    values["WARPLENS_TRACE_FORMAT"] = "wlt";
    values[kResultsVariable] = results_dir;
  }

  std::set<std::string> set_by_flag;
  for (const std::string& option : options) {
    const std::string name = option.substr(0, option.find('='));
    const auto found = specs.find(name);
    if (found == specs.end()) {
      std::vector<std::string_view> names;
      names.reserve(specs.size());
      for (const auto& [known, spec] : specs) names.push_back(known);
      return Error{
          fmt::format("a region of {} has no option '{}'", checks ? "check" : "trace", name),
          fmt::format("choose from {}", fmt::join(names, ", "))};
    }
    for (const char* variable : found->second->variables()) values.erase(variable);
    values[found->second->variable] = option.substr(std::min(name.size() + 1, option.size()));
    set_by_flag.insert(found->second->variable);
  }
  WL_ASSIGN(
      Settings settings,
      settings_from([&](const char* variable) -> std::string_view { return values[variable]; },
                    set_by_flag));
  WL_TRY(check_format_available(settings.writer.format));
  return settings;
}

}  // namespace warplens::trace
