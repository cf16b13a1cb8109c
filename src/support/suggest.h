#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "support/result.h"

namespace warplens {

/// The choice that `word` is most likely a slip for, ignoring case; none if all are far from it.
std::optional<std::string_view> nearest_word(std::string_view word,
                                             std::span<const std::string_view> choices);

/// "unknown KIND 'WORD'", with the nearest choice and the full list as the remedy.
Error unknown_word(std::string_view kind, std::string_view word,
                   std::span<const std::string_view> choices);

}  // namespace warplens
