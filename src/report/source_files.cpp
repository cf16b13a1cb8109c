#include "report/source_files.h"

#include <algorithm>
#include <filesystem>

#include "support/files.h"

namespace warplens::report {
namespace {

constexpr uint64_t kLargestSourceBytes = 32 << 20;
constexpr size_t kLongestLine = 200;
constexpr std::string_view kBlanks = " \t\r";

/// The limit leaves the indentation out, which has the same limit of its own.
std::string shortened(std::string_view line) {
  line = line.substr(0, line.find_last_not_of(kBlanks) + 1);
  if (line.empty()) return {};
  const size_t indent = line.find_first_not_of(kBlanks);
  const size_t kept = std::min(indent, kLongestLine);
  return std::string(line.substr(indent - kept, kept + kLongestLine)) +
         (line.size() - indent > kLongestLine ? "..." : "");
}

std::string read_line(const analysis::SourceFrame& frame) {
  std::string text = read_source_lines(frame.file, {frame.line})[frame.line];
  return text.erase(0, text.find_first_not_of(kBlanks));
}

}  // namespace

std::map<uint32_t, std::string> read_source_lines(const std::string& file,
                                                  const std::set<uint32_t>& numbers) {
  std::error_code absent;
  // Opening a pipe would wait for ever.
  if (numbers.empty() || !std::filesystem::is_regular_file(file, absent)) return {};
  const Result<Bytes> bytes = read_file(file, kLargestSourceBytes);
  if (!bytes.ok()) return {};
  std::map<uint32_t, std::string> lines;
  std::string_view text = text_of(*bytes);
  for (uint32_t number = 1; !text.empty() && number <= *numbers.rbegin(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (numbers.contains(number)) lines[number] = shortened(line);
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return lines;
}

std::string SourceFiles::line(const analysis::SourceFrame& frame) {
  const auto [found, is_new] = lines_.try_emplace({frame.file, frame.line});
  if (is_new) found->second = read_line(frame);
  return found->second;
}

}  // namespace warplens::report
