#include "report/suppressions.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/byte_order_mark.h"
#include "support/suggest.h"

namespace warplens::report {
namespace {

constexpr std::string_view kBlanks = " \t\r";
constexpr std::array<std::string_view, 3> kKeys{"kind", "kernel", "at"};

/// Only * and ? are special: brackets are common in C++ names.
bool glob_matches(std::string_view pattern, std::string_view text) {
  size_t at = 0, star = pattern.npos, resume = 0;
  for (size_t i = 0; i < text.size();) {
    if (at < pattern.size() && pattern[at] == '*') {
      star = ++at;
      resume = i;
    } else if (at < pattern.size() && (pattern[at] == '?' || pattern[at] == text[i])) {
      ++at;
      ++i;
    } else if (star != pattern.npos) {
      at = star;
      i = ++resume;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', at) == pattern.npos;
}

bool kind_matches(std::string_view pattern, std::string_view kind) {
  return glob_matches(pattern, kind) ||
         std::ranges::any_of(analysis::finding_kinds(), [&](const analysis::FindingKind& other) {
           return kind_in_any_order(other.name) == kind_in_any_order(kind) &&
                  glob_matches(pattern, other.name);
         });
}

/// "ns::gemm" from "void ns::gemm<8>(float*)".
std::string_view bare_name(std::string_view kernel) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  if (kernel.starts_with("void ")) kernel.remove_prefix(kernel.find(' ') + 1);
  if (kernel.starts_with(kAnonymous)) kernel.remove_prefix(kAnonymous.size());
  return kernel.substr(0, kernel.find_first_of("<("));
}

bool file_matches(std::string_view pattern, std::string_view path) {
  return glob_matches(pattern, path) || glob_matches(fmt::format("*/{}", pattern), path);
}

bool place_matches(const Suppression::Place& place, const Finding& finding) {
  return std::ranges::any_of(finding.sides, [&](const analysis::Side& side) {
    return std::ranges::any_of(side.place.frames, [&](const analysis::SourceFrame& frame) {
      return file_matches(place.file, frame.file) &&
             glob_matches(place.line, std::to_string(frame.line));
    });
  });
}

bool matches(const Suppression& rule, const Finding& finding) {
  return kind_matches(rule.kind, finding.kind) &&
         (glob_matches(rule.kernel, finding.kernel) ||
          glob_matches(rule.kernel, bare_name(finding.kernel))) &&
         std::ranges::all_of(rule.places,
                             [&](const auto& place) { return place_matches(place, finding); });
}

Status set_kind(std::string_view pattern, Suppression& rule) {
  rule.kind = pattern;
  std::vector<std::string_view> names;
  for (const analysis::FindingKind& kind : analysis::finding_kinds()) {
    if (glob_matches(pattern, kind.name)) return {};
    names.push_back(kind.name);
  }
  return unknown_word("kind", pattern, names);
}

Status add_place(std::string_view pattern, Suppression& rule) {
  const size_t colon = pattern.rfind(':');
  const std::string_view line = colon == pattern.npos ? "*" : pattern.substr(colon + 1);
  if (colon == 0 || line.empty() || line.find_first_not_of("0123456789*?") != line.npos) {
    return Error{fmt::format("'{}' is not FILE or FILE:LINE", pattern),
                 "write, for example, at=gemm.cu:42"};
  }
  rule.places.push_back({std::string(pattern.substr(0, colon)), std::string(line)});
  return {};
}

/// Takes a value from the start of `rest`.
Result<std::string_view> take_value(std::string_view key, std::string_view& rest) {
  const bool quoted = rest.starts_with('"');
  if (quoted) rest.remove_prefix(1);
  const size_t end = rest.find_first_of(quoted ? "\"" : kBlanks);
  if (quoted && end == rest.npos) return Error{"a quote is not closed", "end the pattern with \""};
  const std::string_view value = rest.substr(0, end);
  rest.remove_prefix(value.size() + (quoted ? 1 : 0));
  if (!value.empty()) return value;
  return Error{fmt::format("{}= has no pattern", key),
               "put one right after the =, or leave it out"};
}

/// Leaves the rule's text empty for a line that has none.
Status parse_line(std::string_view line, Suppression& rule) {
  line.remove_prefix(std::min(line.find_first_not_of(kBlanks), line.size()));
  std::vector<std::string_view> seen;
  for (std::string_view rest = line; !rest.empty() && rest[0] != '#';) {
    const std::string_view word = rest.substr(0, rest.find_first_of(kBlanks));
    const std::string_view key = word.substr(0, word.find('='));
    if (key == word) {
      return Error{fmt::format("'{}' is not KEY=PATTERN", word),
                   "write kind=, kernel= or at= before it, and quote a pattern that has spaces"};
    }
    if (std::ranges::count(kKeys, key) == 0) return unknown_word("key", key, kKeys);
    if (key != "at" && std::ranges::count(seen, key) > 0) {
      return Error{fmt::format("{}= is given twice", key), "write one line for each"};
    }
    seen.push_back(key);
    rest.remove_prefix(key.size() + 1);
    WL_ASSIGN(const std::string_view value, take_value(key, rest));
    if (key == "kind") WL_TRY(set_kind(value, rule));
    if (key == "at") WL_TRY(add_place(value, rule));
    if (key == "kernel") rule.kernel = value;
    rule.origin.rule = line.substr(0, line.size() - rest.size());
    rest.remove_prefix(std::min(rest.find_first_not_of(kBlanks), rest.size()));
  }
  return {};
}

}  // namespace

Result<std::vector<Suppression>> parse_suppressions(std::string_view text,
                                                    const std::string& file) {
  text = without_byte_order_mark(text);
  if (text.find('\0') != text.npos) return Error{file + ":1: this is not text", "save it as UTF-8"};
  std::vector<Suppression> rules;
  for (uint32_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    Suppression rule{.origin = {file, number}};
    if (const Status parsed = parse_line(line, rule); !parsed.ok()) {
      return Error{fmt::format("{}:{}: {}", file, number, parsed.error().what),
                   parsed.error().hint};
    }
    if (!rule.origin.rule.empty()) rules.push_back(std::move(rule));
  }
  return rules;
}

void suppress(std::span<const Suppression> rules, Report& report) {
  for (const Suppression& rule : rules) {
    report.suppressed.emplace_back(rule.origin).findings =
        std::erase_if(report.findings, [&](const Finding& one) { return matches(rule, one); });
  }
}

}  // namespace warplens::report
