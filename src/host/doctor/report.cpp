#include "host/doctor/report.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/json_text.h"

namespace warplens::doctor {
namespace {

constexpr int kJsonVersion = 1;

struct Name {
  const char* id;
  const char* title;
};

constexpr auto kNames = std::to_array<Name>({
    {"missing", "CUPTI library"},
    {"header-only", "CUPTI header"},
    {"unloadable", "CUPTI loads"},
    {"off-path", "Loader's path"},
    {"wrong-major", "CUPTI major"},
    {"shadowed", "Other copies"},
    {"cache-contradiction", "CMake cache"},
    {"no-driver", "Driver"},
    {"driver-too-old", "Driver version"},
    {"subscriber-conflict", "Other tools"},
    {"counters", "Counters"},
    {"unsupported-device", "GPU"},
    {"probe-failed", "CUPTI probe"},
    {"library", "libwarplens.so"},
    {"nvdisasm", "nvdisasm"},
    {"settings", "Settings"},
    {"cache-folder", "Cache folder"},
    {"cuda-gdb", "cuda-gdb"},
    {"ptrace", "ptrace"},
    {"nvml", "NVML"},
    {"trace", "Traced kernel"},
});
static_assert(kNames.size() == static_cast<size_t>(Check::kTrace) + 1);

const char* name_of(Verdict verdict) {
  constexpr std::array kVerdicts{"skipped", "ok", "warn", "fail"};
  return kVerdicts[static_cast<size_t>(verdict)];
}

std::string string_or_null(const std::string& text) {
  return text.empty() ? "null" : json_string(text);
}

}  // namespace

void Report::set(Check check, Verdict verdict, Error words) {
  std::ranges::replace(words.what, '\n', ' ');
  rows_[static_cast<size_t>(check)] = {verdict, std::move(words)};
}

void Report::skip_open(Check first, Check last, const std::string& why) {
  for (auto i = static_cast<size_t>(first); i <= static_cast<size_t>(last); ++i) {
    if (rows_[i].words.what.empty()) rows_[i].words.what = why;
  }
}

std::string Report::blocker(Check first, Check last) const {
  for (auto i = static_cast<size_t>(first); i <= static_cast<size_t>(last); ++i) {
    if (rows_[i].verdict == Verdict::kFail) return fmt::format("because of {}", kNames[i].id);
  }
  return {};
}

size_t Report::count(Verdict verdict) const {
  return static_cast<size_t>(std::ranges::count(rows_, verdict, &Row::verdict));
}

std::vector<std::string> Report::lines() const {
  std::vector<std::string> lines;
  if (!candidates_.empty()) lines.emplace_back("Copies of CUPTI, in the order of the search:");
  for (const Candidate& candidate : candidates_) {
    lines.push_back(fmt::format("  {:5} {}{}{}", candidate.used ? "used" : "", candidate.path,
                                candidate.problem.empty() ? "" : ": ", candidate.problem));
  }
  if (!candidates_.empty()) lines.emplace_back();
  for (size_t i = 0; i < rows_.size(); ++i) {
    const auto& [verdict, words] = rows_[i];
    const std::string id = verdict >= Verdict::kWarn ? fmt::format("[{}] ", kNames[i].id) : "";
    lines.push_back(
        fmt::format("{:8}{:16}{}{}", name_of(verdict), kNames[i].title, id, words.what));
    if (!words.hint.empty()) lines.push_back(fmt::format("{:24}Remedy: {}", "", words.hint));
  }
  lines.emplace_back();
  lines.push_back(fmt::format("{} ok, {} warned, {} failed, {} skipped", count(Verdict::kOk),
                              count(Verdict::kWarn), count(Verdict::kFail),
                              count(Verdict::kSkipped)));
  return lines;
}

std::string Report::json() const {
  std::string text = fmt::format("{{\n  \"version\": {},\n  \"ok\": {},\n  \"candidates\": [",
                                 kJsonVersion, count(Verdict::kFail) == 0);
  for (const Candidate& candidate : candidates_) {
    text += &candidate == candidates_.data() ? "\n" : ",\n";
    text += fmt::format(R"(    {{"path": {}, "soname": {}, "used": {}, "problem": {}}})",
                        json_string(candidate.path), string_or_null(candidate.soname),
                        candidate.used, string_or_null(candidate.problem));
  }
  text += "\n  ],\n  \"checks\": [";
  for (size_t i = 0; i < rows_.size(); ++i) {
    const auto& [verdict, words] = rows_[i];
    text += i == 0 ? "\n" : ",\n";
    text += fmt::format(R"(    {{"id": "{}", "status": "{}", "evidence": {}, "remedy": {}}})",
                        kNames[i].id, name_of(verdict), json_string(words.what),
                        string_or_null(words.hint));
  }
  return text + "\n  ]\n}";
}

}  // namespace warplens::doctor
