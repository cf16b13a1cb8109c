#include "report/ai/citations.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "support/text.h"

namespace warplens::report::ai {
namespace {

struct Citation {
  std::string text;
  std::string vaguer = {};  ///< What it also supports: the bare number, or the line of any file.
};

bool is_in_word(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.' || c == ':' ||
         c == '-' || c == '\n';
}

/// A slash parts words, so a file is known by its last part. A line's end is a word of its own.
std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (size_t start = 0; start < text.size();) {
    size_t end = start;
    while (end < text.size() && is_in_word(text[end]) && text[end] != '\n') ++end;
    std::string_view word = text.substr(start, end - start);
    word = word.substr(0, word.find_last_not_of(".:-") + 1);
    if (!word.empty()) words.push_back(word);
    if (end < text.size() && text[end] == '\n') words.emplace_back("\n");
    start = end + 1;
  }
  return words;
}

/// The ends of "3" or "3-7", or of "0x10-0x20" in base 16. None for anything else.
std::vector<uint64_t> numbers_in(std::string_view word, int base) {
  std::vector<uint64_t> numbers;
  for (std::string_view part : split_list(word, '-')) {
    if (base == 16 && !part.starts_with("0x")) return {};
    const std::optional<uint64_t> number = parse_unsigned(part.substr(base == 16 ? 2 : 0), base);
    if (!number) return {};
    numbers.push_back(*number);
  }
  return numbers;
}

void add_file_lines(std::string_view word, std::vector<Citation>& citations) {
  const std::vector<std::string_view> parts = split_list(word, ':');
  if (parts.size() < 2) return;
  const size_t dot = parts[0].rfind('.');
  if (dot == word.npos || dot + 1 == parts[0].size() ||
      std::isalpha(static_cast<unsigned char>(parts[0][dot + 1])) == 0) {
    return;
  }
  for (const uint64_t line : numbers_in(parts[1], 10)) {
    citations.push_back({fmt::format("{}:{}", parts[0], line), fmt::format("line {}", line)});
  }
}

std::vector<Citation> citations_in(std::string_view text) {
  enum class Listing : uint8_t { kNothing, kPcs, kLines };
  std::vector<Citation> citations;
  Listing listing = Listing::kNothing;
  for (const std::string_view word : words_of(text)) {
    std::string lower = to_lower_ascii(word);
    if (lower.starts_with("pc:")) {
      listing = Listing::kPcs;
      lower.erase(0, 3);
    }
    if (const auto addresses = numbers_in(lower, 16); !addresses.empty()) {
      for (const uint64_t address : addresses) {
        const std::string bare = fmt::format("{:#x}", address);
        citations.push_back({listing == Listing::kPcs ? fmt::format("pc {}", bare) : bare, bare});
      }
    } else if (const auto lines = numbers_in(lower, 10);
               !lines.empty() && listing == Listing::kLines) {
      for (const uint64_t line : lines) citations.push_back({fmt::format("line {}", line)});
    } else if (lower != "and" && lower != "to") {
      add_file_lines(word, citations);
      listing = lower == "pc" || lower == "pcs"       ? Listing::kPcs
                : lower == "line" || lower == "lines" ? Listing::kLines
                                                      : Listing::kNothing;
    }
  }
  return citations;
}

}  // namespace

std::vector<std::string> unfounded_citations(std::string_view reply, std::string_view evidence) {
  // The mask of a whole warp belongs in many a fix.
  std::set<std::string> settled{"0xffffffff"};
  for (Citation& shown : citations_in(evidence)) {
    settled.insert(std::move(shown.text));
    settled.insert(std::move(shown.vaguer));
  }
  std::vector<std::string> unfounded;
  for (Citation& cited : citations_in(reply)) {
    if (settled.insert(cited.text).second) unfounded.push_back(std::move(cited.text));
  }
  return unfounded;
}

}  // namespace warplens::report::ai
