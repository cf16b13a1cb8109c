// Makes text from outside safe to show.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace warplens::report {

/// One line of valid UTF-8, with `?` for the C0 and C1 controls, which a terminal would obey.
std::string harmless(std::string_view text);

/// Each line made harmless, set behind `margin`, and ended.
std::string harmless_lines(std::string_view text, std::string_view margin = "");

/// The whole lines that fit in `bytes`; if none does, the whole characters.
std::string_view leading_lines(std::string_view text, size_t bytes);

/// "1 time" or "2 times".
std::string counted(uint64_t count, std::string_view one, std::string_view ending = "s");

}  // namespace warplens::report
