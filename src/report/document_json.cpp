#include "report/document_json.h"

#include <fmt/format.h>

#include "report/evidence_json.h"
#include "report/json.h"
#include "report/json_parts.h"

namespace warplens::report {
namespace {

std::string rate_json(const std::optional<FailureRate>& rate) {
  if (!rate) return "null";
  return fmt::format(R"({{"failures":{},"trials":{}}})", rate->failures, rate->trials);
}

}  // namespace

std::string reproduction_json(const Reproduction& reproduction) {
  return fmt::format(R"({{"reproduced":{},"method":{},"delay":{},"points":{},"with_delay":{},)"
                     R"("without_delay":{},"replay_command":{},"note":{}}})",
                     reproduction.reproduced, json_string(reproduction.method),
                     json_string(reproduction.delay), array_of(reproduction.points, place_json),
                     rate_json(reproduction.with_delay), rate_json(reproduction.without_delay),
                     json_string(reproduction.replay_command), json_string(reproduction.note));
}

std::string opinion_json(const Opinion& opinion) {
  return fmt::format(R"({{"model":{},"text":{},"warnings":{},"failure":{}}})",
                     json_string(opinion.model), json_string(opinion.text),
                     json_strings(opinion.warnings), json_string(opinion.failure));
}

std::string document_json(const Document& document) {
  std::string object = report_json(document.report);
  object.pop_back();
  const auto add = [&](std::string_view key, std::string_view value) {
    object += fmt::format(R"(,"{}":{})", key, value);
  };
  if (!document.traces_json.empty()) add("traces", document.traces_json);
  add("sought", json_string(document.sought));
  if (document.report.may_be_idle) add("may_be_idle", "true");
  if (!document.command.empty()) add("command", json_string(document.command));
  if (!document.observations.empty()) add("observations", json_string(document.observations));
  if (document.reproduction) add("reproduction", reproduction_json(*document.reproduction));
  if (document.opinion) add("model_opinion", opinion_json(*document.opinion));
  return object + '}';
}

}  // namespace warplens::report
