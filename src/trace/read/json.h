// What the NDJSON and manifest readers need on top of simdjson.
#pragma once

#include <simdjson.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/result.h"

namespace warplens::trace {

using JsonValue = simdjson::dom::element;
using JsonObject = simdjson::dom::object;
using JsonArray = simdjson::dom::array;
using JsonMember = std::pair<std::string_view, JsonValue>;

class JsonParser {
 public:
  JsonParser();

  /// The result lasts until the next call. Unless `padded`, the text is copied first.
  Result<JsonObject> parse_object(std::string_view text, bool padded);

  /// A line of NDJSON, which is padded. Nothing when the end of the file cut it off.
  Result<std::optional<JsonObject>> parse_line(std::string_view text, bool terminated);

 private:
  simdjson::dom::parser parser_;
};

/// Whether `text` opens an object and ends before closing it.
bool is_cut_off_object(std::string_view text);

/// Appends the value with no spaces and with keys sorted, so that equal values give equal text.
void append_canonical(JsonValue value, std::string& out);
void append_canonical(JsonObject object, std::string& out);

/// The same, with keys in their own order.
void append_compact(JsonValue value, std::string& out);

/// A string of hex digits, with or without "0x".
std::optional<uint64_t> hex_value(JsonValue value);

/// Copies an object's values into variables. An absent key leaves its variable alone, and the first
/// value of a wrong type becomes the status.
class JsonFields {
 public:
  explicit JsonFields(JsonObject object) : object_(object) {}

  void require(std::initializer_list<std::string_view> keys);
  void read(std::string_view key, bool& target);
  void read(std::string_view key, uint32_t& target);
  void read(std::string_view key, uint64_t& target);
  void read(std::string_view key, std::string& target);
  void read(std::string_view key, std::array<uint32_t, 3>& target);
  void read(std::string_view key, std::vector<uint8_t>& target);
  void read(std::string_view key, std::vector<uint32_t>& target);
  void read(std::string_view key, std::vector<std::string>& target);
  void read(std::string_view key, std::optional<JsonObject>& target);
  void read_hex(std::string_view key, uint64_t& target);

  const Status& status() const { return status_; }

 private:
  template <typename Read>
  void read_with(std::string_view key, std::string_view expected, const Read& read);

  JsonObject object_;
  Status status_;
};

/// Fills every `stride`th word of `out` from an array of exactly `count` 32-bit numbers.
bool read_words(JsonValue value, size_t count, uint32_t* out, size_t stride = 1);

/// `"KEY" must be EXPECTED`.
Error wrong_value(std::string_view key, std::string_view expected);

}  // namespace warplens::trace
