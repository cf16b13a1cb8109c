#include "report/plain_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/json_text.h"

namespace warplens::report {
namespace {

bool is_ascii(char c) { return (c & 0x80) == 0; }

/// For a run of bytes outside ASCII.
std::string harmless_characters(std::string_view run) {
  const std::string quoted = json_string(run);
  std::string text = quoted.substr(1, quoted.size() - 2);
  for (size_t i = 0; (i = text.find('\xc2', i)) != text.npos; ++i) {
    if ((text[i + 1] & 0xe0) == 0x80) text.replace(i, 2, 1, '?');
  }
  return text;
}

}  // namespace

std::string harmless(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const char first = text[0];
    const size_t length = is_ascii(first) ? 1 : std::ranges::find_if(text, is_ascii) - text.begin();
    if (!is_ascii(first)) {
      safe += harmless_characters(text.substr(0, length));
    } else if (first < 0x20 || first == 0x7f) {
      safe += first == '\t' ? ' ' : '?';
    } else {
      safe += first;
    }
    text.remove_prefix(length);
  }
  return safe;
}

std::string harmless_lines(std::string_view text, std::string_view margin) {
  std::string lines;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    lines.append(margin).append(harmless(line)).push_back('\n');
  }
  return lines;
}

std::string_view leading_lines(std::string_view text, size_t bytes) {
  if (text.size() <= bytes) return text;
  const size_t last_end = text.substr(0, bytes).rfind('\n');
  if (last_end != text.npos) return text.substr(0, last_end + 1);
  while (bytes > 0 && (text[bytes] & 0xc0) == 0x80) --bytes;
  return text.substr(0, bytes);
}

std::string counted(uint64_t count, std::string_view one, std::string_view ending) {
  return fmt::format("{} {}{}", count, one, count == 1 ? "" : ending);
}

}  // namespace warplens::report
