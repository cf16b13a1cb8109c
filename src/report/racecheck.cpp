#include "report/racecheck.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.h"

namespace warplens::report {
namespace {

using analysis::Side;

constexpr std::string_view kMark = "=========";

/// What follows the first `separator`.
std::optional<std::string_view> after(std::string_view text, std::string_view separator) {
  const size_t at = text.find(separator);
  if (at == text.npos) return std::nullopt;
  return text.substr(at + separator.size());
}

std::optional<uint64_t> leading_number(std::string_view text, int base = 10) {
  return parse_unsigned(text.substr(0, text.find_first_of(" :")), base);
}

/// "Write access at f(int*)+0x100 in k.cu:42", or in older releases "... at 0x100 in
/// k.cu:42:f(int*)" and "... at 0x100 in f(int*)".
std::optional<Side> parse_access(std::string_view text) {
  const auto where = after(text, " access at ");
  if (!where) return std::nullopt;
  Side side{.action = to_lower_ascii(text.substr(0, text.find(" access at ")))};
  const bool is_old = where->starts_with("0x");
  const auto offset = after(*where, is_old ? "0x" : "+0x");
  side.place.pc = static_cast<uint32_t>(leading_number(offset.value_or(""), 16).value_or(0));
  const std::string_view source = after(*where, " in ").value_or("");
  side.place.function =
      is_old ? source : where->substr(0, std::min(where->find("+0x"), where->find(" in ")));
  for (size_t colon = source.find(':'); colon != source.npos; colon = source.find(':', colon + 1)) {
    const std::string_view rest = source.substr(colon + 1);
    const auto line = leading_number(rest);
    if (!line) continue;
    side.place.frames = {{std::string(source.substr(0, colon)), static_cast<uint32_t>(*line)}};
    if (is_old) side.place.function = after(rest, ":").value_or("");
    break;
  }
  return side;
}

std::optional<Finding> parse_heading(std::string_view line, std::string_view access) {
  std::optional<Side> first = parse_access(access);
  if (!first) return std::nullopt;
  const bool is_warning = to_lower_ascii(line).starts_with("warn");
  return Finding{.kind = std::string(analysis::kind::kRacecheck),
                 .severity = is_warning ? Severity::kWarning : Severity::kError,
                 .kernel = first->place.function,
                 .sides = {*std::move(first)}};
}

std::optional<Finding> with_second_access(Finding finding, std::string_view access) {
  if (const size_t bracket = access.rfind(" ["); bracket != access.npos && access.ends_with(']')) {
    finding.count = leading_number(access.substr(bracket + 2)).value_or(1);
    access = access.substr(0, bracket);
  }
  std::optional<Side> second = parse_access(access);
  if (!second) return std::nullopt;
  finding.message = fmt::format("racecheck reports a race between a {} and a {}",
                                finding.sides[0].action, second->action);
  finding.sides.push_back(*std::move(second));
  return finding;
}

}  // namespace

Result<analysis::Findings> parse_racecheck_log(std::string_view text, const std::string& file) {
  if (text.find(kMark) == text.npos) {
    return Error{file + " is not a log of compute-sanitizer",
                 "write one with compute-sanitizer --tool racecheck --log-file FILE"};
  }
  analysis::Findings found;
  const auto lacks = [&](const char* what) { found.unchecked.push_back({"", file + what}); };
  std::optional<Finding> heading;
  bool has_summary = false, counts_hazards = false;
  for (std::string_view line : split_list(text, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    // The program's own output may come first on the line.
    line = trim_spaces(after(line, kMark).value_or(""));
    if (const auto access = after(line, "Race reported between ")) {
      heading = parse_heading(line, *access);
    } else if (heading && line.starts_with("and ")) {
      if (auto finding = with_second_access(*heading, line.substr(line.find(' ') + 1))) {
        found.findings.push_back(*std::move(finding));
      }
    } else if (const auto summary = after(line, "RACECHECK SUMMARY: ")) {
      has_summary = true;
      counts_hazards |= !summary->ends_with("(0 errors, 0 warnings)");
    } else if (after(line, "Maximum number of hazards reached")) {
      lacks(" leaves out hazards past racecheck's limit");
    } else if (line.starts_with("Error: ") && !after(line, " hazard")) {
      lacks(" has an error that is no race, so racecheck may not have run to the end");
    }
  }
  if (!has_summary) lacks(" has no RACECHECK SUMMARY: it is cut short, or of another tool");
  if (counts_hazards && found.findings.empty()) {
    lacks(" counts hazards that it does not pair; use --racecheck-report analysis");
  }
  return found;
}

}  // namespace warplens::report
