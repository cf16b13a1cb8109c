#include "trace/header.h"

#include <algorithm>

namespace warplens::trace {
namespace {

constexpr std::array<std::string_view, 4> kStateNames{"complete", "incomplete", "native",
                                                      "unknown"};

}  // namespace

std::string_view site_sass(const KernelInfo& kernel, const Site& site) {
  for (const auto& [key, json] : site.overrides) {
    if (key == "sass" && json.size() > 2) return std::string_view(json).substr(1, json.size() - 2);
  }
  if (site.opcode_id >= kernel.instructions.size()) return "?";
  return kernel.instructions[site.opcode_id].sass;
}

std::string_view state_name(Outcome::State state) {
  return kStateNames.at(static_cast<size_t>(state));
}

std::optional<Outcome::State> find_state(std::string_view name) {
  const auto* found = std::ranges::find(kStateNames, name);
  if (found == kStateNames.end()) return std::nullopt;
  return static_cast<Outcome::State>(found - kStateNames.begin());
}

}  // namespace warplens::trace
