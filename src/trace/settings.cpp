#include "trace/settings.h"

#include <fmt/format.h>

#include <algorithm>

#include "trace/settings_delays.h"
#include "trace/settings_region.h"
#include "trace/settings_values.h"

namespace warplens::trace {
namespace {

std::filesystem::path default_cache_dir() {
  const std::filesystem::path xdg = environment_value("XDG_CACHE_HOME");
  if (xdg.is_absolute()) return xdg / "warplens";
  const std::filesystem::path home = environment_value("HOME");
  return home.empty() ? home : home / ".cache/warplens";
}

Status check_combination(const Settings& settings) {
  const Selection& selection = settings.selection;
  if (selection.first_instruction >= selection.end_instruction) {
    return Error{fmt::format("the instruction window from {} up to {} is empty",
                             selection.first_instruction, selection.end_instruction),
                 "make --instr-end (INSTR_END) larger than --instr-begin (INSTR_BEGIN)"};
  }
  if (settings.timeline && (settings.modes != ModeSet{Mode::kOpcodeOnly} || settings.histogram)) {
    return Error{"other records would distort a timeline",
                 "give -a timeline with no other mode or analysis"};
  }
  if (settings.timeline && settings.writer.format == Format::kText) {
    return Error{"the text format has no timestamps",
                 "choose another --trace-format for a timeline"};
  }
  if (selection.end_clusters != 0 &&
      (settings.modes != ModeSet{Mode::kRace} || !selection.ctas.empty())) {
    return Error{
        "--end-clusters (WARPLENS_END_CLUSTERS) is for the mode race alone, without --ctas",
        "narrow other traces with --ctas"};
  }
  return {};
}

void warn_of_combination(Settings& settings) {
  const auto warn_if = [&](bool holds, const char* warning) {
    if (holds) settings.warnings.emplace_back(warning);
  };
  const ModeSet modes = settings.modes;
  const Selection& selection = settings.selection;
  warn_if(modes.has(Mode::kMemAddrTrace) && modes.has(Mode::kMemValueTrace),
          "mem_value_trace already holds the addresses that mem_addr_trace records");
  warn_if(selection.ipoint(Mode::kMemValueTrace) == Ipoint::kBefore,
          "mem_value_trace is taken before each instruction, when a load has no value yet");
  warn_if(settings.histogram && !selection.categories.empty(),
          "instruction categories leave out the clock reads, so there will be no histogram");
  warn_if(selection.shared_memory_only && !modes.has(Mode::kRace),
          "--memory narrows only the mode race");
  warn_if(!settings.rewrites_kernels() && !settings.launches.is_every_launch(),
          "launches are chosen, but with no --instrument none is traced");
  warn_if(!settings.rewrites_kernels() && settings.hangs.has_timeout(),
          "the timeouts watch only traced kernels, and with no --instrument there are none");
  warn_if(settings.hangs.deadlock_detection && !settings.follows_waits(),
          "with --ctas or an instruction window, deadlock_detection lists the warps but cannot "
          "prove a hang; only a timeout ends the program");
}

}  // namespace

std::string_view SettingSpec::long_flag() const {
  const auto spellings = split_list(flags, ',');
  if (spellings.empty()) return variable;
  return spellings[spellings[0].starts_with("--") ? 0 : 1];
}

std::vector<const char*> SettingSpec::variables() const {
  std::vector<const char*> names{variable, peer_variable, old_variable};
  std::erase(names, nullptr);
  return names;
}

Result<Settings> settings_from_environment(const std::set<std::string>& set_by_flag) {
  return settings_from(environment_value, set_by_flag);
}

Result<Settings> settings_from(const std::function<std::string_view(const char*)>& value_of,
                               const std::set<std::string>& set_by_flag) {
  Settings settings{.output_dir = ".",
                    .cache_dir = default_cache_dir(),
                    .cpu_callstack = StackMode::kAuto,
                    .mirror = Mirror::kAuto};
  for (const SettingSpec& spec : setting_specs()) {
    for (const char* variable : spec.variables()) {
      const std::string_view value = value_of(variable);
      if (value.empty()) continue;
      if (const Status applied = spec.apply(value, settings); !applied.ok()) {
        const std::string_view name = set_by_flag.contains(variable) ? spec.long_flag() : variable;
        return Error{fmt::format("{}: {}", name, applied.error().what), applied.error().hint};
      }
      settings.given[spec.variable] = value;
      break;
    }
  }
  WL_TRY(check_combination(settings));
  // With more, warps spend their time waiting for the channel.
  if (settings.timeline && settings.selection.ctas.empty()) settings.selection.ctas = {{0, 3}};
  WL_TRY(settle_delays(settings));
  warn_of_combination(settings);
  return settings;
}

bool selects(std::span<const std::string> filters, std::string_view mangled,
             std::string_view demangled) {
  return filters.empty() || std::ranges::any_of(filters, [&](const std::string& filter) {
           return mangled.find(filter) != mangled.npos || demangled.find(filter) != demangled.npos;
         });
}

bool Settings::selects_kernel(const std::string& mangled, const std::string& demangled) const {
  if (modes.empty() && delays.enabled && !delays.may_delay(mangled)) return false;
  const auto matches = [this](const std::string& name) {
    const Result<bool> found = regex_finds(kernel_regex, name);
    return found.ok() && *found;
  };
  return selects(kernel_filters, mangled, demangled) &&
         (kernel_regex.empty() || matches(mangled) || matches(demangled));
}

}  // namespace warplens::trace
