#include "report/ai/keys.h"

#include <algorithm>
#include <array>

#include "support/text.h"

namespace warplens::report::ai {
namespace {

/// Shorter values, such as "EMPTY", only satisfy a client, and are words that code uses.
constexpr size_t kShortestSecret = 6;

std::string_view trimmed_value(const char* variable) {
  constexpr std::string_view kBlanks = " \t\r\n";
  std::string_view value = environment_value(variable);
  value = value.substr(0, value.find_last_not_of(kBlanks) + 1);
  return value.empty() ? value : value.substr(value.find_first_not_of(kBlanks));
}

}  // namespace

Result<std::string> key_in(const char* variable) {
  const std::string_view key = trimmed_value(variable);
  if (std::ranges::all_of(key, [](char c) { return c >= ' ' && c <= '~'; })) {
    return std::string(key);
  }
  return Error{std::string(variable) + " holds a character that no key has", "set it again"};
}

std::string without_keys(std::string text) {
  std::array keys{trimmed_value(kOpenAiKey), trimmed_value(kAnthropicKey), trimmed_value(kOwnKey)};
  // One may hold another.
  std::ranges::sort(keys, std::greater(), &std::string_view::size);
  for (const std::string_view key : keys) {
    if (key.size() < kShortestSecret) continue;
    for (size_t at = 0; (at = text.find(key, at)) != text.npos; at += kHiddenKey.size()) {
      text.replace(at, key.size(), kHiddenKey);
    }
  }
  return text;
}

}  // namespace warplens::report::ai
