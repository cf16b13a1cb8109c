#include "validate/checker.h"

#include <fmt/format.h>

#include "support/text.h"
#include "validate/rules.h"

namespace warplens::validate {
namespace {

using trace::JsonObject;

/// What the same record counts as in a text trace, which names no types.
std::string_view type_as_text(std::string_view type) {
  if (type == "race") return "reg_trace";
  return type == "mem_trace" ? "mem_addr_trace" : type;
}

class JsonChecker final : public Checker {
 public:
  JsonChecker(Verdict& verdict, Contents* contents) : verdict_(verdict), contents_(contents) {}

  Status check(const trace::TraceLines::Line& line, std::vector<std::string>& problems) override {
    const auto parsed = parser_.parse_line(line.text, line.terminated);
    if (!parsed.ok() || !*parsed) {
      problems.push_back(fmt::format("JSON decode error - {}", parsed.ok()
                                                                   ? std::string(kCutLine)
                                                                   : parsed.error().message()));
      return {};
    }
    const JsonObject record = **parsed;
    std::string_view type;
    if (record.at_key("type").get(type)) {
      ++verdict_.records;
      problems.emplace_back("Schema error: 'type' is a required property, and a string");
      return {};
    }
    check_record(type, record, problems);
    verdict_.records += is_data_type(type);
    if (!problems.empty()) return {};
    if (verdict_.first_type.empty() && is_data_type(type)) verdict_.first_type = type;
    return contents_ ? remember(type, record) : Status();
  }

 private:
  /// The record has passed its rules.
  Status remember(std::string_view type, JsonObject record) {
    if (JsonObject table; !record.at_key("instructions").get(table)) {
      sass_.clear();
      for (const auto [id, entry] : table)
        sass_[parse_unsigned(id).value_or(0)] = std::string_view(entry["sass"]);
    }
    if (!is_data_type(type)) return {};
    ++contents_->records_by_type[std::string(type_as_text(type))];
    trace::JsonArray cta;
    if (record.at_key("cta").get(cta)) return {};
    std::string_view text;
    if (uint64_t id = 0; record.at_key("sass").get(text) && !record.at_key("opcode_id").get(id)) {
      if (const auto known = sass_.find(id); known != sass_.end()) text = known->second;
    }
    return contents_->add({uint64_t(cta.at(0)), uint64_t(cta.at(1)), uint64_t(cta.at(2))},
                          uint64_t(record["warp"]), trim_spaces(text));
  }

  Verdict& verdict_;
  Contents* contents_;
  trace::JsonParser parser_;
  std::map<uint64_t, std::string> sass_;
};

}  // namespace

std::unique_ptr<Checker> make_json_checker(Verdict& verdict, Contents* contents) {
  return std::make_unique<JsonChecker>(verdict, contents);
}

}  // namespace warplens::validate
