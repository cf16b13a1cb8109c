#include "report/read/fields.h"

#include <fmt/format.h>

#include "support/text.h"

namespace warplens::report {
namespace {

struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace

void Fields::refuse(std::string_view complaint) const {
  throw Refusal(fmt::format("{} {}", path_.empty() ? "the top level" : path_, complaint));
}

bool Fields::has(std::string_view key) const {
  if (!value_.is_object()) refuse("is not an object");
  simdjson::dom::element member;
  return value_[key].get(member) == simdjson::SUCCESS && !member.is_null();
}

Fields Fields::operator[](std::string_view key) const {
  if (!has(key)) refuse(fmt::format("lacks \"{}\"", key));
  return {value_[key].value(), fmt::format("{}.{}", path_, key)};
}

std::vector<Fields> Fields::items() const {
  simdjson::dom::array array;
  if (value_.get(array) != simdjson::SUCCESS) refuse("is not an array");
  std::vector<Fields> items;
  for (const simdjson::dom::element item : array) {
    items.emplace_back(item, fmt::format("{}[{}]", path_, items.size()));
  }
  return items;
}

std::string Fields::text() const {
  std::string_view text;
  if (value_.get(text) != simdjson::SUCCESS) refuse("is not a string");
  return std::string(text);
}

bool Fields::boolean() const {
  bool value = false;
  if (value_.get(value) != simdjson::SUCCESS) refuse("is not true or false");
  return value;
}

std::string Fields::json() const { return simdjson::minify(value_); }

uint64_t Fields::number_up_to(uint64_t most) const {
  std::optional<uint64_t> number;
  if (uint64_t plain = 0; value_.get(plain) == simdjson::SUCCESS) {
    number = plain;
  } else if (value_.is_string() && text().starts_with("0x")) {
    number = parse_unsigned(text().substr(2), 16);
  }
  if (!number || *number > most) refuse(fmt::format("is not a number from 0 to {}", most));
  return *number;
}

Status with_fields(simdjson::dom::parser& parser, std::string_view json,
                   const std::function<void(const Fields&)>& read) {
  simdjson::dom::element root;
  if (const auto error = parser.parse(json.data(), json.size()).get(root)) {
    return Error{fmt::format("invalid JSON: {}", simdjson::error_message(error))};
  }
  try {
    read(Fields(root, ""));
  } catch (const Refusal& refusal) {
    return Error{refusal.what()};
  }
  return {};
}

}  // namespace warplens::report
