#include "trace/settings_values.h"

#include <fmt/format.h>
#include <regex.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace warplens::trace {
namespace {

/// The number at the start of `text`, and what follows it.
std::optional<std::pair<double, std::string_view>> leading_number(std::string_view text) {
  double number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc{} || !std::isfinite(number)) return std::nullopt;
  return std::pair(number, std::string_view(stop, end));
}

/// What "0x10", "1e6", "1,000" or "5ms" was probably meant to be.
std::optional<double> meant_number(std::string_view text) {
  std::string plain = to_lower_ascii(text);
  std::erase_if(plain, [](char c) { return c == ' ' || c == '_' || c == ',' || c == '+'; });
  if (plain.starts_with("0x")) return parse_unsigned(plain.substr(2), 16);
  const auto number = leading_number(plain);
  if (!number) return std::nullopt;
  return number->second == "k" ? number->first * 1000 : number->first;
}

Result<CtaRange> parse_cta_range(std::string_view text) {
  const size_t dash = text.find('-');
  const auto first = parse_unsigned(trim_spaces(text.substr(0, dash)));
  const auto last = dash == text.npos ? first : parse_unsigned(trim_spaces(text.substr(dash + 1)));
  if (!first || !last || std::max(*first, *last) > UINT32_MAX) {
    return Error{fmt::format("'{}' is not a CTA or a range of CTAs", text),
                 "write linear ids below 2^32, such as 0-3,17"};
  }
  if (*first > *last) {
    return Error{fmt::format("the range '{}' runs backwards", text),
                 fmt::format("did you mean {}-{}?", *last, *first)};
  }
  return CtaRange{static_cast<uint32_t>(*first), static_cast<uint32_t>(*last)};
}

}  // namespace

Result<uint64_t> parse_number(std::string_view text, uint64_t low, uint64_t high) {
  const auto number = parse_unsigned(text);
  if (number && *number >= low && *number <= high) return *number;
  Error error{fmt::format("'{}' is not a whole number from {} to {}", text, low, high)};
  if (const auto meant = meant_number(text)) {
    const uint64_t nearest = *meant <= static_cast<double>(low) ? low
                             : *meant >= static_cast<double>(high)
                                 ? high
                                 : static_cast<uint64_t>(std::round(*meant));
    error.hint = fmt::format("did you mean {}?", nearest);
  }
  return error;
}

Result<bool> parse_switch(std::string_view text) {
  static constexpr Word<bool> kWords[] = {{"on", true, "true"}, {"off", false, "false"}};
  if (const auto number = parse_unsigned(text)) return *number != 0;
  return parse_word("value", text, kWords);
}

Result<double> parse_probability(std::string_view text) {
  const auto number = leading_number(text);
  if (number && number->second.empty() && number->first >= 0 && number->first <= 1) {
    return number->first;
  }
  Error error{fmt::format("'{}' is not a number from 0 to 1", text)};
  if (number) {
    const double meant = number->second == "%" ? number->first / 100 : number->first;
    error.hint = fmt::format("did you mean {}?", std::clamp(meant, 0.0, 1.0));
  }
  return error;
}

Result<uint32_t> parse_mask(std::string_view text) {
  constexpr std::pair<std::string_view, int> kPrefixes[] = {
      {"0x", 16}, {"0o", 8}, {"0b", 2}, {"0", 8}, {"", 10}};
  const std::string lower = to_lower_ascii(text);
  for (const auto& [prefix, base] : kPrefixes) {
    if (!lower.starts_with(prefix) || lower == prefix) continue;
    const auto mask = parse_unsigned(std::string_view(lower).substr(prefix.size()), base);
    if (mask && *mask <= UINT32_MAX) return static_cast<uint32_t>(*mask);
    break;
  }
  return Error{fmt::format("'{}' is not a 32-bit mask", text), "write it like 0xF, 0o17 or 15"};
}

Result<std::vector<CtaRange>> parse_cta_ranges(std::string_view list) {
  std::vector<CtaRange> ranges;
  for (const std::string_view item : list_items(list)) {
    WL_ASSIGN(ranges.emplace_back(), parse_cta_range(item));
  }
  if (ranges.empty()) return Error{fmt::format("'{}' lists no CTA", list), "write it like 0-3,17"};
  std::ranges::sort(ranges, {}, &CtaRange::first);
  std::vector<CtaRange> joined;
  for (const CtaRange& range : ranges) {
    if (!joined.empty() && range.first <= uint64_t{joined.back().last} + 1) {
      joined.back().last = std::max(joined.back().last, range.last);
    } else {
      joined.push_back(range);
    }
  }
  if (joined.size() <= kMaxCtaRanges) return joined;
  return Error{fmt::format("{} separate ranges are too many", joined.size()),
               fmt::format("give at most {}", kMaxCtaRanges)};
}

Result<std::set<Category>> parse_categories(std::string_view list) {
  static constexpr Word<Category> kWords[] = {
      {"mma", Category::kMma}, {"tma", Category::kTma}, {"sync", Category::kSync}};
  std::set<Category> categories;
  for (const std::string_view item : list_items(list)) {
    WL_ASSIGN(const Category category, parse_word("category", item, kWords));
    categories.insert(category);
  }
  return categories;
}

Result<Ipoint> parse_ipoint(std::string_view text) {
  static constexpr Word<Ipoint> kWords[] = {{"before", Ipoint::kBefore, "b"},
                                            {"after", Ipoint::kAfter, "a"}};
  return parse_word("point", text, kWords);
}

std::vector<std::string_view> list_items(std::string_view list) {
  std::vector<std::string_view> items = split_list(list, ',');
  for (std::string_view& item : items) item = trim_spaces(item);
  std::erase(items, std::string_view());
  return items;
}

Result<bool> regex_finds(const std::string& pattern, const std::string& text) {
  regex_t compiled;
  if (const int failure = ::regcomp(&compiled, pattern.c_str(), REG_EXTENDED | REG_NOSUB)) {
    std::array<char, 128> cause{};
    ::regerror(failure, &compiled, cause.data(), cause.size());
    return Error{fmt::format("'{}' is not a regular expression: {}", pattern, cause.data()),
                 "use the syntax of grep -E"};
  }
  const bool found = ::regexec(&compiled, text.c_str(), 0, nullptr, 0) == 0;
  ::regfree(&compiled);
  return found;
}

}  // namespace warplens::trace
