#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace warplens {

/// The pieces between separators, without the empty ones.
std::vector<std::string_view> split_list(std::string_view text, char separator);

std::string_view trim_spaces(std::string_view text);
std::string to_lower_ascii(std::string_view text);

/// Digits only: no sign, prefix, space or trailing text.
std::optional<uint64_t> parse_unsigned(std::string_view digits, int base = 10);

/// The value of an environment variable; empty when it is not set.
std::string_view environment_value(const char* name);

}  // namespace warplens
