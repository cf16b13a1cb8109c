#include "support/json_text.h"

#include <fmt/format.h>

#include <cstdint>

namespace warplens {
namespace {

/// The length of the multi-byte UTF-8 character that `text` starts with, or 0 if it is malformed.
size_t utf8_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  constexpr uint32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code < kSmallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

}  // namespace

std::string json_string(std::string_view text) {
  constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
  constexpr std::string_view kEscapes = "\"\\bfnrt";
  std::string quoted = "\"";
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    if (byte >= 0x80) {
      const size_t length = utf8_length(text.substr(i));
      quoted += length == 0 ? "\xef\xbf\xbd" : text.substr(i, length);
      if (length > 0) i += length - 1;
    } else if (byte >= 0x20 && byte != '"' && byte != '\\') {
      quoted += text[i];
    } else if (const size_t at = kEscaped.find(text[i]); at != kEscaped.npos) {
      quoted += {'\\', kEscapes[at]};
    } else {
      quoted += fmt::format("\\u{:04x}", byte);
    }
  }
  quoted += '"';
  return quoted;
}

std::string json_strings(std::span<const std::string> texts) {
  std::string array = "[";
  for (const std::string& text : texts) {
    if (array.size() > 1) array += ',';
    array += json_string(text);
  }
  return array + "]";
}

bool json_depth_exceeds(std::string_view json, int limit) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < json.size() && depth <= limit; ++i) {
    const char c = json[i];
    if (in_string && c == '\\') {
      ++i;
    } else if (c == '"') {
      in_string = !in_string;
    } else if (!in_string) {
      depth += (c == '{' || c == '[') - (c == '}' || c == ']');
    }
  }
  return depth > limit;
}

}  // namespace warplens
