// Parsers for the values of settings. Each error quotes the value and says what would be valid.
#pragma once

#include <array>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/result.h"
#include "support/suggest.h"
#include "support/text.h"
#include "trace/selection.h"

namespace warplens::trace {

/// Plain decimal digits only.
Result<uint64_t> parse_number(std::string_view text, uint64_t low, uint64_t high);

Result<bool> parse_switch(std::string_view text);
Result<double> parse_probability(std::string_view text);

/// 32 bits in decimal, or with the prefix 0x, 0o, 0b or, for octal, 0.
Result<uint32_t> parse_mask(std::string_view text);

/// "0-3,17". The result is sorted, and ranges that touch are joined.
Result<std::vector<CtaRange>> parse_cta_ranges(std::string_view list);

Result<std::set<Category>> parse_categories(std::string_view list);
Result<Ipoint> parse_ipoint(std::string_view text);

/// The trimmed items of a comma list, without the empty ones.
std::vector<std::string_view> list_items(std::string_view list);

/// Whether a POSIX extended regular expression matches somewhere in `text`.
Result<bool> regex_finds(const std::string& pattern, const std::string& text);

template <typename T>
struct Word {
  std::string_view name;
  T value;
  std::string_view alias = {};  ///< Accepted, but never suggested.
};

/// Ignores case and surrounding spaces.
template <typename T, size_t kCount>
Result<T> parse_word(std::string_view kind, std::string_view text, const Word<T> (&words)[kCount]) {
  const std::string lower = to_lower_ascii(trim_spaces(text));
  std::array<std::string_view, kCount> names;
  for (size_t i = 0; i < kCount; ++i) {
    if (lower == words[i].name || (!lower.empty() && lower == words[i].alias)) {
      return words[i].value;
    }
    names[i] = words[i].name;
  }
  return unknown_word(kind, text, names);
}

}  // namespace warplens::trace
