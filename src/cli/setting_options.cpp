#include "cli/setting_options.h"

#include <fmt/core.h>

#include "support/text.h"

namespace warplens::cli {
namespace {

constexpr std::pair<std::string_view, std::string_view> kSuggestions[] = {
    {"WARPLENS_INSTRUMENT",
     "opcode_only reg_trace mem_addr_trace mem_value_trace tma_trace race random_delay"},
    {"WARPLENS_ANALYSIS", "proton_instr_histogram deadlock_detection random_delay"},
    {"WARPLENS_INSTR_CATEGORIES", "mma tma sync"},
    {"WARPLENS_INSTRUMENT_IPOINT_UNIFORM", "before after"},
    {"WARPLENS_TRACE_FORMAT", "ndjson zstd wlt text clp"},
    {"WARPLENS_COMPAT", "current 0.3.0"},
    {"WARPLENS_KERNEL_EVENTS", "dedup full nostack"},
    {"WARPLENS_CPU_CALLSTACK", "auto auto_gil pytorch backtrace"},
    {"WARPLENS_MIRROR_LOG", "auto stdout stderr off"},
    {"WARPLENS_MEMORY", "all shared"},
    {"WARPLENS_DELAY_MODE", "random fixed cluster cluster_fixed"},
};

}  // namespace

std::vector<std::string> setting_suggestions(std::string_view variable) {
  for (const auto& [name, text] : kSuggestions) {
    if (name != variable) continue;
    const std::vector<std::string_view> words = split_list(text, ' ');
    return {words.begin(), words.end()};
  }
  return {};
}

Option setting_option(const trace::SettingSpec& spec, bool reads_variable, GivenSettings& given) {
  std::string help = fmt::format("{}\nDefault: {}", spec.help, spec.default_text);
  if (reads_variable) {
    help += fmt::format(". Variable: {}{}{}", spec.variable, spec.peer_variable ? " or " : "",
                        spec.peer_variable ? spec.peer_variable : "");
  }
  return {.flags =
              spec.value_name ? spec.flags : fmt::format("{},!--no-{}", spec.flags, spec.flags + 2),
          .value_name = spec.value_name ? spec.value_name : "",
          .help = std::move(help),
          .set =
              [&given, variable = spec.variable](const std::string& value) {
                given[variable] = value;
                return Status();
              },
          .suggestions = setting_suggestions(spec.variable)};
}

}  // namespace warplens::cli
