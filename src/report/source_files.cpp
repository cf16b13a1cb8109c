#include "report/source_files.h"

#include <filesystem>

#include "support/files.h"

namespace warplens::report {
namespace {

constexpr uint64_t kLargestSourceBytes = 32 << 20;
constexpr size_t kLongestLine = 200;
constexpr std::string_view kBlanks = " \t\r";

std::string read_line(const analysis::SourceFrame& frame) {
  std::error_code absent;
  // Opening a pipe would wait for ever.
  if (frame.line == 0 || !std::filesystem::is_regular_file(frame.file, absent)) return {};
  const Result<Bytes> bytes = read_file(frame.file, kLargestSourceBytes);
  if (!bytes.ok()) return {};
  std::string_view text = text_of(*bytes);
  for (uint32_t line = 1; line < frame.line; ++line) {
    const size_t end = text.find('\n');
    if (end == text.npos) return {};
    text.remove_prefix(end + 1);
  }
  text = text.substr(0, text.find('\n'));
  text = text.substr(0, text.find_last_not_of(kBlanks) + 1);
  if (text.empty()) return {};
  text.remove_prefix(text.find_first_not_of(kBlanks));
  return std::string(text.substr(0, kLongestLine)) + (text.size() > kLongestLine ? "..." : "");
}

}  // namespace

std::string SourceFiles::line(const analysis::SourceFrame& frame) {
  const auto [found, is_new] = lines_.try_emplace({frame.file, frame.line});
  if (is_new) found->second = read_line(frame);
  return found->second;
}

}  // namespace warplens::report
