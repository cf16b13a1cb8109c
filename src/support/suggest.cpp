#include "support/suggest.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "support/text.h"

namespace warplens {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string_view> nearest_word(std::string_view word,
                                             std::span<const std::string_view> choices) {
  constexpr size_t kShortestAbbreviation = 3;
  constexpr size_t kMostSlips = 4;
  const std::string lower = to_lower_ascii(word);
  std::optional<std::string_view> nearest;
  size_t least = SIZE_MAX;
  for (const std::string_view choice : choices) {
    const size_t distance = edit_distance(lower, to_lower_ascii(choice));
    const bool is_part = lower.size() >= kShortestAbbreviation && choice.find(lower) != choice.npos;
    if (distance < least && (is_part || distance <= std::min(lower.size() / 2, kMostSlips))) {
      least = distance;
      nearest = choice;
    }
  }
  return nearest;
}

Error unknown_word(std::string_view kind, std::string_view word,
                   std::span<const std::string_view> choices) {
  const auto nearest = nearest_word(word, choices);
  return {fmt::format("unknown {} '{}'", kind, word),
          fmt::format("{} from {}",
                      nearest ? fmt::format("did you mean '{}'? Choose", *nearest) : "choose",
                      fmt::join(choices, ", "))};
}

}  // namespace warplens
