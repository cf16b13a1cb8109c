#include "query/filter.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/json_text.h"
#include "support/text.h"
#include "trace/read/json.h"

namespace warplens::query {
namespace {

std::optional<uint64_t> parse_literal(std::string_view text) {
  const std::string prefix = to_lower_ascii(text.substr(0, 2));
  if (prefix == "0x") return parse_unsigned(text.substr(2), 16);
  if (prefix == "0o") return parse_unsigned(text.substr(2), 8);
  if (prefix == "0b") return parse_unsigned(text.substr(2), 2);
  return parse_unsigned(text);
}

/// Empty if `text` is not JSON.
std::string canonical(std::string_view text) {
  trace::JsonParser parser;
  const auto wrapper = parser.parse_object(fmt::format(R"({{"":{}}})", text), false);
  std::string json;
  if (wrapper.ok() && wrapper->size() == 1) trace::append_canonical(wrapper->begin().value(), json);
  return json;
}

}  // namespace

Filter::Condition::Condition(std::string_view name, std::string_view value)
    : key(name),
      spellings{json_string(value)},
      number(parse_literal(value)),
      doubled_equals(value.starts_with('=')) {
  if (number) {
    spellings.push_back(std::to_string(*number));
    if (*number <= 1) spellings.emplace_back(*number == 1 ? "true" : "false");
  } else if (const auto size =
                 value.starts_with('-') ? parse_literal(value.substr(1)) : std::nullopt) {
    spellings.push_back(fmt::format("-{}", *size));
  } else if (const std::string lower = to_lower_ascii(value); lower == "true" || lower == "false") {
    spellings.push_back(lower);
  } else if (std::string json = canonical(value); !json.empty()) {
    has_objects = json.find('{') != json.npos;
    spellings.push_back(std::move(json));
  }
}

bool Filter::Condition::accepts(std::string_view json) const {
  if (std::ranges::find(spellings, json) != spellings.end()) return true;
  if (number && json.starts_with("\"0x"))
    return parse_unsigned(json.substr(3, json.size() - 4), 16) == number;
  return has_objects && json.size() == spellings.back().size() &&
         canonical(json) == spellings.back();
}

Result<Filter> Filter::parse(std::span<const std::string> expressions) {
  Filter filter;
  for (const std::string& expression : expressions) {
    const size_t before = filter.conditions_.size();
    for (const std::string_view piece : split_list(expression, ';')) {
      const std::string_view text = trim_spaces(piece);
      if (text.empty()) continue;
      const size_t equals = text.find('=');
      if (equals == text.npos) {
        return Error{
            fmt::format("Invalid filter expression: '{}'. Expected format: 'field=value'", text)};
      }
      if (equals == 0) return Error{"Filter field name cannot be empty"};
      Condition& added = filter.conditions_.emplace_back(trim_spaces(text.substr(0, equals)),
                                                         trim_spaces(text.substr(equals + 1)));
      // The semicolon that ends every instruction cannot be typed here: it separates conditions.
      if (added.key == "sass") {
        added.spellings.insert(
            added.spellings.begin(),
            json_string(std::string(trim_spaces(text.substr(equals + 1))) + " ;"));
      }
    }
    if (filter.conditions_.size() == before) return Error{"Filter expression cannot be empty"};
  }
  return filter;
}

Filter Filter::without(std::span<const std::string_view> keys) const {
  Filter rest = *this;
  std::erase_if(rest.conditions_, [&](const Condition& condition) {
    return std::ranges::find(keys, condition.key) != keys.end();
  });
  return rest;
}

bool Filter::matches(const Record& record) const {
  bool passes = true;
  for (const Condition& condition : conditions_) {
    const bool key_seen = *condition.key_seen;
    if (!passes && key_seen) continue;
    const std::string_view json = value_of(record, condition.key);
    if (!key_seen && !json.empty()) *condition.key_seen = true;
    passes = passes && condition.accepts(json);
  }
  return passes;
}

std::vector<std::string> Filter::doubts() const {
  std::vector<std::string> doubts;
  for (const Condition& condition : conditions_) {
    if (condition.doubled_equals || condition.key.find_first_of("!<>") != std::string::npos) {
      doubts.emplace_back("a filter only tests for equality, written as field=value");
    } else if (!*condition.key_seen) {
      doubts.push_back(fmt::format("no record has the field {}", json_string(condition.key)));
    }
  }
  return doubts;
}

}  // namespace warplens::query
