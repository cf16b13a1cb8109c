#include "support/shell_words.h"

#include <algorithm>
#include <cctype>

namespace warplens {
namespace {

constexpr std::string_view kSyntax = "|&;<>()$`*?[#~{!\n";
constexpr std::string_view kBuiltins[] = {".", ":", "cd", "command", "eval", "exec", "exit"};

bool is_one_of(char c, std::string_view set) { return set.find(c) != set.npos; }

std::string quote(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) || is_one_of(static_cast<char>(c), "@%+=:,./-_");
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

}  // namespace

std::string join_shell_words(std::span<const std::string> words) {
  std::string line;
  for (const std::string& word : words) line.append(line.empty() ? "" : " ").append(quote(word));
  return line;
}

Result<std::vector<std::string>> command_of_line(std::string_view line) {
  const std::vector<std::string> by_shell{"sh", "-c", std::string(line)};
  std::vector<std::string> words;
  bool in_word = false;
  char open_quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (open_quote == 0 && is_one_of(c, " \t")) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (open_quote != 0 && c == open_quote) {
      open_quote = 0;
    } else if (open_quote == 0 && is_one_of(c, "'\"")) {
      open_quote = c;
    } else if (open_quote != '\'' && c == '\\' && i + 1 < line.size()) {
      if (line[i + 1] == '\n') return by_shell;
      const bool escapes = open_quote == 0 || is_one_of(line[i + 1], "$`\"\\");
      words.back() += escapes ? line[++i] : c;
    } else if (open_quote != '\'' && is_one_of(c, open_quote == 0 ? kSyntax : "$`")) {
      return by_shell;
    } else {
      words.back() += c;
    }
  }
  if (open_quote != 0) {
    return Error{std::string("the command lacks a closing ") + open_quote, "add it"};
  }
  const auto program = std::ranges::find_if_not(words, is_assignment);
  if (program != words.end() && std::ranges::count(kBuiltins, *program) > 0) return by_shell;
  return words;
}

bool is_assignment(std::string_view word) {
  const size_t equals = word.find('=');
  if (equals == word.npos || equals == 0 || std::isdigit(static_cast<unsigned char>(word[0]))) {
    return false;
  }
  return std::ranges::all_of(word.substr(0, equals),
                             [](unsigned char c) { return std::isalnum(c) || c == '_'; });
}

}  // namespace warplens
