#include "trace/modes.h"

#include "support/suggest.h"
#include "support/text.h"
#include "trace/delays.h"

namespace warplens::trace {
namespace {

constexpr std::array<std::string_view, kAllModes.size()> kNames{
    "opcode_only", "reg_trace", "mem_addr_trace", "mem_value_trace", "tma_trace", "race"};

}  // namespace

std::string_view mode_name(Mode mode) { return kNames.at(static_cast<size_t>(mode)); }

std::optional<Mode> find_mode(std::string_view name) {
  for (const Mode mode : kAllModes) {
    if (mode_name(mode) == name) return mode;
  }
  return std::nullopt;
}

std::vector<std::string_view> mode_names(ModeSet modes) {
  std::vector<std::string_view> names;
  for (const Mode mode : kAllModes) {
    if (modes.has(mode)) names.push_back(mode_name(mode));
  }
  return names;
}

Result<ModeSet> parse_modes(std::string_view list) {
  ModeSet modes;
  for (const std::string_view item : split_list(list, ',')) {
    const std::string_view name = trim_spaces(item);
    if (const auto mode = find_mode(name)) {
      modes.add(*mode);
    } else if (!name.empty()) {
      if (name == kDelayModeName) continue;
      std::vector<std::string_view> names(kNames.begin(), kNames.end());
      names.push_back(kDelayModeName);
      return unknown_word("mode", name, names);
    }
  }
  return modes;
}

}  // namespace warplens::trace
