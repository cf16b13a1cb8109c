#include "validate/validate.h"

#include <fmt/format.h>

#include "support/progress.h"
#include "validate/checker.h"

namespace warplens::validate {
namespace {

constexpr size_t kMaxErrors = 10;
constexpr uint64_t kProgressLines = 1 << 14;

void report(Verdict& verdict, uint64_t line, const std::string& problem) {
  if (verdict.errors.size() < kMaxErrors) {
    verdict.errors.push_back(fmt::format("Line {}: {}", line, problem));
  } else if (verdict.errors.size() == kMaxErrors) {
    verdict.errors.push_back(fmt::format("... (showing first {} errors)", kMaxErrors));
  }
}

Status check_lines(trace::TraceLines& lines, std::optional<Syntax> syntax, Contents* contents,
                   Verdict& verdict) {
  WL_ASSIGN(auto line, lines.next());
  if (!line) return Error{"No trace records found in file"};
  verdict.syntax = syntax.value_or(line->text.starts_with("CTX ") ? Syntax::kText : Syntax::kJson);
  const auto checker =
      (verdict.syntax == Syntax::kText ? make_text_checker : make_json_checker)(verdict, contents);
  Progress progress("Validating", "records");
  for (std::vector<std::string> problems; line; problems.clear()) {
    const Status checked = checker->check(*line, problems);
    if (!checked.ok()) return lines.at_line(checked.error());
    for (const std::string& problem : problems) report(verdict, lines.line_number(), problem);
    if (lines.line_number() % kProgressLines == 0)
      progress.update(verdict.records, lines.input().fraction());
    WL_ASSIGN(line, lines.next());
  }
  checker->finish();
  for (const std::string& warning : lines.warnings()) verdict.errors.push_back(warning);
  return {};
}

/// A wlt file says so at its end, which its lines do not show.
Result<std::string> why_incomplete(const std::filesystem::path& path) {
  WL_ASSIGN(const auto reader, trace::TraceReader::open(path));
  trace::RecordBatch batch;
  for (bool more = true; more;) {
    WL_ASSIGN(more, reader->next(batch));
  }
  const trace::Outcome& outcome = reader->outcome();
  if (outcome.state == trace::Outcome::State::kNative) {
    return "the kernel ran without probes: " + outcome.reason;
  }
  return outcome.state == trace::Outcome::State::kIncomplete ? outcome.reason : "";
}

}  // namespace

std::optional<Syntax> syntax_by_name(const std::filesystem::path& path) {
  for (std::filesystem::path name = path.filename(); name.has_extension(); name = name.stem()) {
    const std::string suffix = name.extension();
    if (suffix == ".ndjson" || suffix == ".wlt" || suffix == ".clp") return Syntax::kJson;
    if (suffix == ".log") return Syntax::kText;
  }
  return std::nullopt;
}

Verdict validate(const std::filesystem::path& path, std::optional<Syntax> syntax,
                 Contents* contents) {
  Verdict verdict{.syntax = syntax.value_or(Syntax::kJson)};
  const auto lines = trace::TraceLines::open(path);
  const Status checked =
      lines.ok() ? check_lines(**lines, syntax, contents, verdict) : Status(lines.error());
  if (!checked.ok()) verdict.errors.push_back(checked.error().message());
  if (lines.ok()) verdict.format = (*lines)->format();
  std::error_code not_a_file;
  verdict.bytes = std::filesystem::file_size(path, not_a_file);
  if (not_a_file) verdict.bytes = lines.ok() ? (*lines)->input().offset() : 0;
  if (verdict.valid() && verdict.format == trace::Format::kWlt && !not_a_file) {
    if (const auto reason = why_incomplete(path); reason.ok()) verdict.incomplete = *reason;
  }
  return verdict;
}

Comparison compare(const std::filesystem::path& text, const std::filesystem::path& json) {
  Contents in_text, in_json;
  const Verdict of_text = validate(text, Syntax::kText, &in_text);
  const Verdict of_json = validate(json, Syntax::kJson, &in_json);
  Comparison result{.text_records = of_text.records, .json_records = of_json.records};
  for (const auto& [name, verdict] : {std::pair("Text", &of_text), std::pair("JSON", &of_json)}) {
    if (verdict->valid()) continue;
    result.differences.push_back(
        fmt::format("{} file validation failed: {}", name, fmt::join(verdict->errors, "; ")));
  }
  if (result.differences.size() == 2 && syntax_by_name(text) == Syntax::kJson &&
      syntax_by_name(json) == Syntax::kText) {
    result.differences = {"The files are in the wrong order: name the text trace first"};
  }
  if (!result.differences.empty()) return result;

  result.differences = differences(in_text, in_json);
  result.contents_match = result.differences.empty();
  result.counts_match = of_text.records == of_json.records;
  if (!result.counts_match) {
    const auto [fewer, more] = std::minmax(of_text.records, of_json.records);
    result.differences.insert(result.differences.begin(),
                              fmt::format("Record count mismatch: text={}, json={}, diff={}",
                                          of_text.records, of_json.records, more - fewer));
  }
  result.ctas = in_json.ctas.size();
  result.warps = in_json.warps.size();
  result.instructions = in_json.sass.size();
  return result;
}

}  // namespace warplens::validate
