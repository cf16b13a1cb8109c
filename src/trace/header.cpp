#include "trace/header.h"

#include <algorithm>

namespace warplens::trace {
namespace {

constexpr std::array<std::string_view, 4> kStateNames{"complete", "incomplete", "native",
                                                      "unknown"};

}  // namespace

std::string_view state_name(Outcome::State state) {
  return kStateNames.at(static_cast<size_t>(state));
}

std::optional<Outcome::State> find_state(std::string_view name) {
  const auto* found = std::ranges::find(kStateNames, name);
  if (found == kStateNames.end()) return std::nullopt;
  return static_cast<Outcome::State>(found - kStateNames.begin());
}

}  // namespace warplens::trace
