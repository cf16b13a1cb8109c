#include "campaign/unit.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "support/files.h"
#include "support/json_text.h"

namespace warplens::campaign {
namespace {

using Json = nlohmann::ordered_json;

constexpr uint64_t kMaxUnitBytes = 1 << 20;
constexpr int kMaxDepth = 32;

/// An absent key and a null leave `value` as it is.
template <typename Value>
Status take(const Json& object, const char* key, const char* expected, Value& value) {
  if (!object.contains(key) || object[key].is_null()) return {};
  try {
    value = object[key].get<Value>();
    return {};
  } catch (const Json::exception&) {
    return Error{fmt::format("'{}' is not {}", key, expected)};
  }
}

Json explanation_of(const Diagnosis& diagnosis) {
  const report::Document& document = diagnosis.document;
  const auto& findings = document.report.findings;
  const auto worst = std::ranges::min_element(findings, {}, &analysis::Finding::severity);
  const bool is_found = worst != findings.end() && worst->severity != analysis::Severity::kInfo;
  const bool is_reproduced = document.reproduction && document.reproduction->reproduced;
  const bool is_hang = is_found && worst->kind == analysis::kind::kHang;
  const bool is_certain = is_found && (is_reproduced || is_hang);
  Json files = Json::array();
  for (const auto& [step, file] : diagnosis.steps) files.push_back(file.native());
  return {{"root_cause", is_found ? fmt::format("{}: {}", worst->kernel, worst->message)
                                  : "No race or hang was found"},
          {"race_class", is_found ? worst->kind : "none"},
          {"confidence", is_certain ? "H"
                         : is_found ? "M"
                                    : "L"},
          {"is_reproduced", is_reproduced},
          {"cross_validation",
           {{"agrees", is_hang || is_found == is_reproduced},
            {"notes", document.reproduction ? document.reproduction->note : ""}}},
          {"evidence_sufficiency", is_found ? "sufficient" : "insufficient"},
          {"evidence_refs", files},
          {"recommended_action", is_found ? worst->advice : ""},
          {"raw_ai_output", ""}};
}

Json evidence_of(const Diagnosis& diagnosis) {
  const auto reports_of = [&](std::initializer_list<std::string_view> steps) {
    Json list = Json::array();
    for (const auto& [step, file] : diagnosis.steps) {
      if (std::ranges::count(steps, step) > 0)
        list.push_back({{"step", step}, {"report_path", file.native()}});
    }
    return list;
  };
  return {{"sanitizer", reports_of({"check", "hang", "racecheck"})},
          {"stress", reports_of({"reproduce", "stress"})},
          {"traces", Json::array()},
          {"reductions", reports_of({"reduce"})}};
}

}  // namespace

Result<Unit> parse_unit(std::string_view json) {
  if (json_depth_exceeds(json, kMaxDepth))
    return Error{fmt::format("it nests over {} deep", kMaxDepth)};
  const Json root = Json::parse(json, nullptr, false);
  if (!root.is_object()) return Error{"it is not one whole JSON object"};
  const char* words = "a list of strings";
  Unit unit;
  const Json kernel = root.value("kernel", Json());
  const Json oracle = root.value("oracle", Json());
  if (!(kernel.is_object() || kernel.is_null()) || !(oracle.is_object() || oracle.is_null())) {
    return Error{"'kernel' or 'oracle' is not an object"};
  }
  WL_TRY(take(root, "unit_id", "a string", unit.id));
  WL_TRY(take(root, "argv", words, unit.argv));
  WL_TRY(take(root, "cwd", "a string", unit.cwd));
  WL_TRY(take(root, "env", "an object of strings", unit.environment));
  WL_TRY(take(kernel, "name", "a string", unit.kernel));
  WL_TRY(take(oracle, "argv", words, unit.oracle));
  WL_TRY(take(oracle, "not_interesting_exit_codes", "a list of numbers", unit.not_interesting));
  if (unit.id.empty() || unit.argv.empty()) return Error{"it lacks 'unit_id' or 'argv'"};
  if (!oracle.empty() && unit.oracle.empty()) return Error{"its oracle lacks 'argv'"};
  return unit;
}

Result<Unit> read_unit(const std::filesystem::path& path) {
  WL_ASSIGN(const Bytes bytes, read_file(path, kMaxUnitBytes));
  Result<Unit> unit = parse_unit(text_of(bytes));
  if (unit.ok()) return unit;
  return Error{fmt::format("{} is no unit: {}", path.native(), unit.error().what),
               "correct it, or write the command itself after --"};
}

std::string session_json(const Unit& unit, const Result<Diagnosis>& diagnosis,
                         const std::string& toolchain_version) {
  using report::ExitStatus;
  const ExitStatus verdict =
      diagnosis.ok() ? diagnosis->document.report.exit_status() : ExitStatus::kBadInput;
  constexpr const char* kReasons[] = {"clean", "findings", "", "not everything could be checked",
                                      "the command failed"};
  const bool is_settled = verdict == ExitStatus::kClean || verdict == ExitStatus::kFindings;
  const Json session{{"session_id", unit.id},
                     {"status", !diagnosis.ok() ? "failed"
                                : is_settled    ? "completed"
                                                : "inconclusive"},
                     {"explanation", diagnosis.ok() ? explanation_of(*diagnosis) : Json()},
                     {"evidence", evidence_of(diagnosis.ok() ? *diagnosis : Diagnosis())},
                     {"turns", Json::array()},
                     {"termination_reason", diagnosis.ok() ? kReasons[static_cast<size_t>(verdict)]
                                                           : diagnosis.error().message()},
                     {"toolchain_version", toolchain_version},
                     {"version", 1}};
  return session.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace warplens::campaign
