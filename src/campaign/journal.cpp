#include "campaign/journal.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "campaign/trial_json.h"
#include "support/json_text.h"
#include "support/text.h"

namespace warplens::campaign {
namespace {

using Json = nlohmann::ordered_json;

constexpr uint64_t kVersion = 1;
constexpr int kMaxDepth = 16;
constexpr const char* kType = "campaign_journal";
constexpr std::string_view kEndNames[] = {"exited", "timed_out", "lost"};

/// Null for what is not JSON.
Json parse_or_null(std::string_view text) {
  if (json_depth_exceeds(text, kMaxDepth)) return nullptr;
  Json value = Json::parse(text, nullptr, false);
  return value.is_discarded() ? Json() : value;
}

std::string line_of(const Json& object) {
  return object.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
std::string text_or_empty(const Json& text) {
  return text.is_null() ? "" : text.get<std::string>();
}

template <typename Enum>
std::optional<Enum> named(std::span<const std::string_view> names, const Json& name) {
  const auto found = std::ranges::find(names, name.get<std::string>());
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

Status take_header(const Json& line, JournalContent& content) {
  if (line.at("type") != kType) return {};
  if (const auto version = line.at("version").get<uint64_t>(); version > kVersion) {
    return Error{
        fmt::format("it has version {}, and this warplens reads up to {}", version, kVersion),
        "upgrade warplens, or start afresh with --no-resume"};
  }
  const auto seed = parse_unsigned(line.at("seed").get<std::string>());
  if (seed) content = {line.at("inputs").get<std::string>(), *seed};
  return {};
}

}  // namespace

Json trial_json(const TrialRecord& record) {
  const TrialResult& result = record.result;
  return {{"verdict", verdict_name(record.verdict)},
          {"end", kEndNames[static_cast<size_t>(result.end)]},
          {"exit_status", result.end == TrialEnd::kExited ? Json(result.status) : Json()},
          {"seconds", std::round(result.seconds * 1000) / 1000},
          {"dispatches", result.attempts},
          {"place", text_or_null(result.place)},
          {"problem", text_or_null(result.problem)},
          {"tracer_loaded", record.tracer_loaded},
          {"delayed", record.delayed},
          {"residual", parse_or_null(result.residual)}};
}

std::optional<TrialRecord> trial_of_json(const Json& object) {
  const auto verdict = named<Verdict>(kVerdictNames, object.at("verdict"));
  const auto end = named<TrialEnd>(kEndNames, object.at("end"));
  if (!verdict || !end) return std::nullopt;
  TrialRecord record{.verdict = *verdict,
                     .tracer_loaded = object.at("tracer_loaded").get<bool>(),
                     .delayed = object.at("delayed").get<bool>()};
  TrialResult& result = record.result;
  result.end = *end;
  if (*end == TrialEnd::kExited) result.status = object.at("exit_status").get<int>();
  result.seconds = object.at("seconds").get<double>();
  result.attempts = object.at("dispatches").get<unsigned>();
  result.place = text_or_empty(object.at("place"));
  result.problem = text_or_empty(object.at("problem"));
  if (const Json& residual = object.at("residual"); !residual.is_null()) {
    result.residual = residual.dump();
  }
  return record;
}

Result<JournalContent> parse_journal(std::string_view text) {
  JournalContent content;
  for (const std::string_view piece : split_list(text, '\n')) {
    const Json line = parse_or_null(piece);
    if (!line.is_object()) continue;
    try {
      if (content.inputs.empty()) {
        WL_TRY(take_header(line, content));
      } else if (const auto record = trial_of_json(line.at("trial"))) {
        content.records[line.at("key").get<std::string>()] = *record;
      }
    } catch (const Json::exception&) {
      continue;
    }
  }
  return content;
}

std::string journal_header(const std::string& inputs, uint64_t seed) {
  return line_of(
      {{"type", kType}, {"version", kVersion}, {"inputs", inputs}, {"seed", std::to_string(seed)}});
}

std::string journal_line(const std::string& key, const TrialRecord& record) {
  return line_of({{"key", key}, {"trial", trial_json(record)}});
}

std::string digest(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace warplens::campaign
