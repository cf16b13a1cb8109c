#pragma once

#include <span>
#include <string>
#include <string_view>

namespace warplens {

/// `text` as a quoted JSON string. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

/// A compact JSON array of strings.
std::string json_strings(std::span<const std::string> texts);

/// Whether objects and arrays nest deeper than `limit`. Asked before a recursive parser runs.
bool json_depth_exceeds(std::string_view json, int limit);

}  // namespace warplens
