#include "query/value_text.h"

#include <algorithm>

#include "support/text.h"

namespace warplens::query {
namespace {

/// The length of the string that `json` starts with, quotes included.
size_t string_length(std::string_view json) {
  size_t at = 1;
  while (json[at] != '"') at += json[at] == '\\' ? 2 : 1;
  return at + 1;
}

void append_unquoted(std::string_view json, std::string& out) {
  constexpr std::string_view kEscapes = "\"\\bfnrt";
  constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
  for (size_t at = 1; at + 1 < json.size(); ++at) {
    if (json[at] != '\\') {
      out += json[at];
    } else if (json[++at] != 'u') {
      out += kEscaped[kEscapes.find(json[at])];
    } else {
      out += static_cast<char>(parse_unsigned(json.substr(at + 1, 4), 16).value_or('?'));
      at += 4;
    }
  }
}

void append_list_cell(std::string_view json, std::string& out) {
  size_t depth = 0;
  for (size_t at = 0; at < json.size(); ++at) {
    const char c = json[at];
    if (c == '"') {
      const std::string_view text = json.substr(at, string_length(json.substr(at)));
      if (depth == 1) {
        append_unquoted(text, out);
      } else {
        out += text;
      }
      at += text.size() - 1;
      continue;
    }
    depth += c == '[' || c == '{';
    depth -= c == ']' || c == '}';
    out += c;
    if (c == ',' && depth > 1) out += ' ';
  }
}

}  // namespace

void append_cell(std::string_view json, std::string& out) {
  if (json.starts_with('"')) return append_unquoted(json, out);
  if (json.starts_with('[')) return append_list_cell(json, out);
  if (json != "null") out += json;
}

bool is_number(std::string_view json) {
  return !json.empty() && (json[0] == '-' || (json[0] >= '0' && json[0] <= '9'));
}

bool starts_formula(std::string_view text) {
  const size_t first = text.find_first_not_of(" \n");
  return first != text.npos && std::string_view("=+-@\t\r").find(text[first]) != text.npos;
}

void append_csv_field(std::string_view json, std::string& out) {
  const size_t start = out.size();
  append_cell(json, out);
  if (is_number(json)) return;
  if (starts_formula(std::string_view(out).substr(start))) out.insert(start, 1, '\'');
  if (out.find_first_of(",\"\r\n", start) == out.npos) return;
  const std::string cell = out.substr(start);
  out.resize(start);
  out += '"';
  for (const char c : cell) out.append(c == '"' ? 2 : 1, c);
  out += '"';
}

void append_line_break(size_t depth, std::string& out) {
  out.append(1, '\n').append(2 * depth, ' ');
}

void append_indented(std::string_view json, size_t depth, std::string& out) {
  for (size_t at = 0; at < json.size(); ++at) {
    const char c = json[at];
    const std::string_view rest = json.substr(at);
    if (c == '"' || rest.starts_with("[]") || rest.starts_with("{}")) {
      const size_t length = c == '"' ? string_length(rest) : 2;
      out += rest.substr(0, length);
      at += length - 1;
      continue;
    }
    if (c == ']' || c == '}') append_line_break(--depth, out);
    out += c;
    if (c == ':') out += ' ';
    if (c == '[' || c == '{') append_line_break(++depth, out);
    if (c == ',') append_line_break(depth, out);
  }
}

std::string indented(std::string_view json) {
  std::string text;
  append_indented(json, 0, text);
  return text;
}

std::string to_upper_ascii(std::string text) {
  for (char& c : text) {
    if (c >= 'a' && c <= 'z') c = static_cast<char>(c - 'a' + 'A');
  }
  return text;
}

size_t make_printable(std::string& text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < 0x20 || c == 0x7f; }, '?');
  return static_cast<size_t>(
      std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; }));
}

}  // namespace warplens::query
