#include "trace/read/json.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "support/json_text.h"
#include "support/text.h"
#include "trace/read/limits.h"
#include "trace/read/open.h"

namespace warplens::trace {
namespace {

constexpr size_t kInitialCapacity = 4096;

template <typename T>
bool read_item(JsonValue value, T& target) {
  uint64_t number = 0;
  if (value.get(number) || number > std::numeric_limits<T>::max()) return false;
  target = static_cast<T>(number);
  return true;
}

bool read_item(JsonValue value, std::string& target) {
  std::string_view text;
  if (value.get(text)) return false;
  target = text;
  return true;
}

template <typename T>
bool read_list(JsonValue value, std::vector<T>& target) {
  JsonArray array;
  if (value.get(array) || array.size() > kMaxTableEntries) return false;
  target.clear();
  for (const JsonValue item : array) {
    if (!read_item(item, target.emplace_back())) return false;
  }
  return true;
}

void close_with(char bracket, std::string& out) {
  if (out.back() == ',') out.pop_back();
  out += bracket;
}

void append_value(JsonValue value, bool sort, std::string& out);

void append_object(JsonObject object, bool sort, std::string& out) {
  std::vector<JsonMember> members;
  for (const auto [key, value] : object) members.emplace_back(key, value);
  if (sort) std::ranges::stable_sort(members, {}, &JsonMember::first);
  out += '{';
  for (const auto& [key, value] : members) {
    out.append(json_string(key)).append(1, ':');
    append_value(value, sort, out);
    out += ',';
  }
  close_with('}', out);
}

void append_value(JsonValue value, bool sort, std::string& out) {
  using Type = simdjson::dom::element_type;
  switch (value.type()) {
    case Type::OBJECT: append_object(JsonObject(value), sort, out); break;
    case Type::ARRAY:
      out += '[';
      for (const JsonValue item : JsonArray(value)) {
        append_value(item, sort, out);
        out += ',';
      }
      close_with(']', out);
      break;
    case Type::STRING: out += json_string(std::string_view(value)); break;
    case Type::INT64: out += fmt::format_int(int64_t(value)).c_str(); break;
    case Type::UINT64: out += fmt::format_int(uint64_t(value)).c_str(); break;
    case Type::DOUBLE: {
      const std::string number = fmt::to_string(double(value));
      out += number.find_first_of(".e") == number.npos ? number + ".0" : number;
      break;
    }
    case Type::BOOL: out += bool(value) ? "true" : "false"; break;
    default: out += "null"; break;
  }
}

}  // namespace

JsonParser::JsonParser() : parser_(kMaxMetadataBytes) {
  if (parser_.allocate(kInitialCapacity, kMaxJsonDepth + 1)) throw std::bad_alloc();
}

Result<JsonObject> JsonParser::parse_object(std::string_view text, bool padded) {
  JsonObject object;
  switch (const auto error = parser_.parse(text.data(), text.size(), !padded).get(object)) {
    case simdjson::SUCCESS: return object;
    case simdjson::INCORRECT_TYPE: return Error{"not a JSON object"};
    case simdjson::DEPTH_ERROR:
      return Error{fmt::format("JSON nested deeper than the limit of {}", kMaxJsonDepth)};
    default: return Error{fmt::format("invalid JSON ({})", simdjson::error_message(error))};
  }
}

Result<std::optional<JsonObject>> JsonParser::parse_line(std::string_view text, bool terminated) {
  const auto parsed = parse_object(text, true);
  if (parsed.ok()) return std::optional(*parsed);
  if (!terminated && is_cut_off_object(text)) return std::optional<JsonObject>();
  if (text.starts_with("CTX 0x")) return text_trace_error();
  if (text.find("}\r{") != std::string_view::npos) {
    return Error{"lines end in a lone CR", "save the file with LF or CRLF"};
  }
  return parsed.error();
}

bool is_cut_off_object(std::string_view text) {
  if (!text.starts_with('{')) return false;
  size_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') {
      in_string = !in_string;
    } else if (in_string) {
      i += text[i] == '\\';
    } else if (text[i] == '{') {
      ++depth;
    } else if (text[i] == '}' && --depth == 0) {
      return false;
    }
  }
  return true;
}

void append_canonical(JsonObject object, std::string& out) { append_object(object, true, out); }

void append_canonical(JsonValue value, std::string& out) { append_value(value, true, out); }

void append_compact(JsonValue value, std::string& out) { append_value(value, false, out); }

std::optional<uint64_t> hex_value(JsonValue value) {
  std::string_view text;
  if (value.get(text)) return std::nullopt;
  return parse_unsigned(text.substr(text.starts_with("0x") ? 2 : 0), 16);
}

bool read_words(JsonValue value, size_t count, uint32_t* out, size_t stride) {
  JsonArray array;
  if (value.get(array) || array.size() != count) return false;
  size_t at = 0;
  for (const JsonValue item : array) {
    if (!read_item(item, out[at])) return false;
    at += stride;
  }
  return true;
}

Error wrong_value(std::string_view key, std::string_view expected) {
  return Error{fmt::format("{} must be {}", json_string(key), expected)};
}

template <typename Read>
void JsonFields::read_with(std::string_view key, std::string_view expected, const Read& read) {
  JsonValue value;
  if (status_.ok() && !object_.at_key(key).get(value) && !read(value)) {
    status_ = wrong_value(key, expected);
  }
}

void JsonFields::require(std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (status_.ok() && object_.at_key(key).error()) {
      status_ = Error{json_string(key) + " is missing"};
    }
  }
}

void JsonFields::read(std::string_view key, bool& target) {
  read_with(key, "true or false", [&](JsonValue value) { return !value.get(target); });
}

void JsonFields::read(std::string_view key, uint32_t& target) {
  read_with(key, "an unsigned 32-bit integer",
            [&](JsonValue value) { return read_item(value, target); });
}

void JsonFields::read(std::string_view key, uint64_t& target) {
  read_with(key, "an unsigned integer", [&](JsonValue value) { return read_item(value, target); });
}

void JsonFields::read(std::string_view key, std::string& target) {
  read_with(key, "a string", [&](JsonValue value) { return read_item(value, target); });
}

void JsonFields::read(std::string_view key, std::array<uint32_t, 3>& target) {
  read_with(key, "3 unsigned 32-bit integers",
            [&](JsonValue value) { return read_words(value, target.size(), target.data()); });
}

void JsonFields::read(std::string_view key, std::vector<uint8_t>& target) {
  read_with(key, "a list of numbers from 0 to 255",
            [&](JsonValue value) { return read_list(value, target); });
}

void JsonFields::read(std::string_view key, std::vector<uint32_t>& target) {
  read_with(key, "a list of unsigned 32-bit integers",
            [&](JsonValue value) { return read_list(value, target); });
}

void JsonFields::read(std::string_view key, std::vector<std::string>& target) {
  read_with(key, "a list of strings", [&](JsonValue value) { return read_list(value, target); });
}

void JsonFields::read(std::string_view key, std::optional<JsonObject>& target) {
  read_with(key, "an object", [&](JsonValue value) { return !value.get(target.emplace()); });
}

void JsonFields::read_hex(std::string_view key, uint64_t& target) {
  read_with(key, "a string of hex digits", [&](JsonValue value) {
    const auto number = hex_value(value);
    target = number.value_or(target);
    return number.has_value();
  });
}

}  // namespace warplens::trace
