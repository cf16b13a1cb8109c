#include "host/doctor/cmake_cache.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "support/byte_order_mark.h"
#include "support/files.h"
#include "support/text.h"

namespace warplens::doctor {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kLargestCache = 64 << 20;
constexpr size_t kLongestQuote = 1000;
constexpr std::string_view kOnSwitch = "USE_CUPTI";
constexpr std::string_view kOffSwitch = "LIBKINETO_NOCUPTI";
constexpr std::array<std::string_view, 4> kLibraries{
    "CUPTI_LIBRARY", "CUPTI_LIBRARY_PATH", "CUDA_cupti_LIBRARY", "CUDA_cupti_static_LIBRARY"};

struct Entry {
  std::string_view line;
  std::string_view value;
};
using Entries = std::map<std::string_view, Entry>;

std::string_view unquoted(std::string_view text, char quote) {
  const bool is_quoted = text.size() >= 2 && text.front() == quote && text.back() == quote;
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

/// The entries about CUPTI. Nothing if no line has the form NAME:TYPE=VALUE.
std::optional<Entries> parse(std::string_view text) {
  Entries entries;
  bool is_cache = false;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = trim_spaces(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
    const size_t equals = line.find('=');
    if (equals == line.npos || line.starts_with('#') || line.starts_with("//")) continue;
    const size_t colon = std::min(line.find(':'), equals);
    is_cache = is_cache || colon < equals;
    const std::string_view name = unquoted(trim_spaces(line.substr(0, colon)), '"');
    if (name == kOnSwitch || name == kOffSwitch || std::ranges::count(kLibraries, name) > 0) {
      entries[name] = {line, unquoted(trim_spaces(line.substr(equals + 1)), '\'')};
    }
  }
  return is_cache ? std::optional(entries) : std::nullopt;
}

/// As `if(VARIABLE)` sees it.
bool is_true(std::string_view value) {
  const std::string word = to_lower_ascii(value);
  constexpr std::array kFalse{"", "0", "off", "no", "false", "n", "ignore", "notfound"};
  return std::ranges::count(kFalse, word) == 0 && !value.ends_with("-NOTFOUND");
}

}  // namespace

Status check_cmake_cache(const fs::path& file, Report& report) {
  if (file.empty()) {
    report.skip(Check::kCacheContradiction, "no --cmake-cache");
    return {};
  }
  const char* hint = "--cmake-cache takes the CMakeCache.txt of a build folder";
  const Result<Bytes> content = read_file(file, kLargestCache);
  if (!content.ok()) return Error{content.error().what, hint};
  const std::optional<Entries> entries = parse(without_byte_order_mark(text_of(*content)));
  if (!entries) return Error{file.native() + " is not a CMake cache", hint};

  bool is_enabled = false;
  bool has_library = false;
  bool has_stale_path = false;
  std::string quotes;
  for (const auto& [name, entry] : *entries) {
    quotes +=
        fmt::format("{}`{}`", quotes.empty() ? ": " : ", ", entry.line.substr(0, kLongestQuote));
    if (name == kOnSwitch || name == kOffSwitch) {
      is_enabled = is_enabled || is_true(entry.value) == (name == kOnSwitch);
    } else if (is_true(entry.value)) {
      std::error_code ignored;
      const bool exists = fs::is_regular_file(file.parent_path() / entry.value, ignored);
      (exists ? has_library : has_stale_path) = true;
    }
  }
  const std::string remedy =
      fmt::format("install the library or disable the feature, and delete {}", file.native());
  if (has_library) {
    report.ok(Check::kCacheContradiction, "its CUPTI library exists" + quotes);
  } else if (is_enabled) {
    report.fail(Check::kCacheContradiction,
                {"CUPTI is enabled, but no entry names a library that exists" + quotes, remedy});
  } else if (has_stale_path) {
    report.warn(Check::kCacheContradiction, {"its CUPTI library is gone" + quotes, remedy});
  } else {
    report.ok(Check::kCacheContradiction, "it does not enable CUPTI" + quotes);
  }
  return {};
}

}  // namespace warplens::doctor
