#include "debugger/mi.h"

#include <algorithm>

#include "support/text.h"

namespace warplens::debugger {
namespace {

constexpr int kDeepest = 32;

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  bool parse(MiValue& record) {
    while (take(',')) {
      if (!item(record.items.emplace_back(), 0)) return false;
    }
    return rest_.empty();
  }

 private:
  bool take(char wanted) {
    if (!rest_.starts_with(wanted)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool item(MiValue& value, int depth) {
    const size_t start = rest_.find_first_of("\"{[");
    if (start == std::string_view::npos || depth > kDeepest) return false;
    if (start > 0 && rest_[start - 1] != '=') return false;
    if (start > 0) value.name = rest_.substr(0, start - 1);
    const char opening = rest_[start];
    rest_.remove_prefix(start + 1);
    if (opening == '"') return string(value.text);
    const char closing = opening == '{' ? '}' : ']';
    if (take(closing)) return true;
    do {
      if (!item(value.items.emplace_back(), depth + 1)) return false;
    } while (take(','));
    return take(closing);
  }

  bool string(std::string& text) {
    while (!take('"')) {
      const bool is_escaped = take('\\');
      if (rest_.empty()) return false;
      const char c = rest_.front();
      if (const auto octal = is_escaped ? parse_unsigned(rest_.substr(0, 3), 8) : std::nullopt) {
        text += static_cast<char>(*octal);
        rest_.remove_prefix(std::min<size_t>(3, rest_.size()));
        continue;
      }
      text += is_escaped && c == 'n' ? '\n' : is_escaped && c == 't' ? '\t' : c;
      rest_.remove_prefix(1);
    }
    return true;
  }

  std::string_view rest_;
};

}  // namespace

const MiValue& MiValue::operator[](std::string_view item) const {
  static const MiValue absent;
  const auto found = std::ranges::find(items, item, &MiValue::name);
  return found == items.end() ? absent : *found;
}

Result<MiValue> parse_mi(std::string_view output) {
  for (const std::string_view line : split_list(output, '\n')) {
    const bool failed = line.starts_with("^error");
    if (!failed && !line.starts_with("^done")) continue;
    MiValue record;
    if (!Parser(line.substr(failed ? 6 : 5)).parse(record)) break;
    if (failed) return Error{record["msg"].text.substr(0, record["msg"].text.find('\n'))};
    return record;
  }
  return Error{"cuda-gdb's answer was not understood: " + std::string(output.substr(0, 200))};
}

}  // namespace warplens::debugger
