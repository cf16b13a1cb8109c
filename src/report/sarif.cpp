#include "report/sarif.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "report/document_json.h"
#include "report/plain_text.h"
#include "report/text.h"
#include "support/demangle.h"
#include "support/json_text.h"

namespace warplens::report {
namespace {

namespace fs = std::filesystem;
using analysis::CodePlace;
using analysis::SourceFrame;
using Items = std::vector<std::string>;

constexpr std::string_view kSchema =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// SARIF reads braces as placeholders, and "[text](target)" as a link.
std::string message_json(std::string_view text) {
  std::string plain;
  for (const char c : text) {
    if (c == '(' && plain.ends_with(']')) plain += ' ';
    plain.append(c == '{' || c == '}' ? 2 : 1, c);
  }
  return fmt::format(R"({{"text":{}}})", json_string(plain));
}

std::string percent_encoded(std::string_view path) {
  constexpr std::string_view kKept = "/-._~";
  std::string encoded;
  for (const char c : path) {
    const auto byte = static_cast<uint8_t>(c);
    const bool is_kept = std::isalnum(byte) != 0 || kKept.find(c) != kKept.npos;
    encoded += is_kept ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

std::string_view level_of(Severity severity) {
  return severity == Severity::kInfo ? "note" : severity_name(severity);
}

/// Leaves out lines, pcs, folders and which side came first, which change with edits, builds,
/// machines and timing.
uint64_t lasting_hash(const Finding& finding) {
  Items sides;
  for (const analysis::Side& side : finding.sides) {
    std::string& text = sides.emplace_back(side.action);
    for (const SourceFrame& frame : side.place.frames) {
      text.append("\t").append(fs::path(frame.file).filename());
    }
  }
  std::ranges::sort(sides);
  constexpr uint64_t kFnvOffset = 0xcbf29ce484222325;
  constexpr uint64_t kFnvPrime = 0x100000001b3;
  uint64_t hash = kFnvOffset;
  for (const char c : fmt::format("{}\n{}\n{}", kind_in_any_order(finding.kind), finding.kernel,
                                  fmt::join(sides, "\n"))) {
    hash = (hash ^ static_cast<uint8_t>(c)) * kFnvPrime;
  }
  return hash;
}

std::string side_label(const Finding& finding, const analysis::Side& side) {
  if (side.action.empty()) return "Here";
  const bool is_execution = finding.kind != analysis::kind::kRacecheck &&
                            (!finding.hang || &side == finding.sides.data());
  if (!is_execution) return side.action;
  return fmt::format("{} by CTA ({}), warp {}", side.action, fmt::join(side.cta, ","), side.warp);
}

class Results {
 public:
  explicit Results(fs::path root) : root_(std::move(root)) {
    for (const analysis::FindingKind& kind : analysis::finding_kinds()) add_rule(kind);
  }

  void add(const Finding& finding) {
    Items locations;
    Items related;
    const auto relate = [&](const CodePlace& place, const std::string& label) {
      for (size_t i = 0; i < std::max<size_t>(place.frames.size(), 1); ++i) {
        related.push_back(fmt::format(R"({{"id":{},{}}})", related.size() + 1,
                                      location_keys(finding, place, i, label)));
      }
    };
    for (const analysis::Side& side : finding.sides) {
      const std::string label = side_label(finding, side);
      locations.push_back(
          fmt::format("{{{}}}", location_keys(finding, side.place, best_frame(side.place), label)));
      relate(side.place, label);
    }
    if (finding.last_ordered_by) relate(*finding.last_ordered_by, "Last ordered by");
    std::string message = fmt::format("{}\nKernel: {}", finding.message, finding.kernel);
    if (!finding.advice.empty()) message += fmt::format("\nAdvice: {}", finding.advice);
    const uint64_t hash = lasting_hash(finding);
    results_.push_back(fmt::format(
        R"({{"ruleId":{},"ruleIndex":{},"level":"{}","message":{},"locations":[{}],)"
        R"("relatedLocations":[{}],"occurrenceCount":{},)"
        R"("partialFingerprints":{{"warplens/v1":"{:016x}:{}"}},"properties":{{"kernel":{}{}}}}})",
        json_string(finding.kind), rule_of(finding.kind), level_of(finding.severity),
        message_json(message), fmt::join(locations, ","), fmt::join(related, ","),
        std::max<uint64_t>(finding.count, 1), hash, ++alike_[hash], json_string(finding.kernel),
        finding.hang ? fmt::format(R"(,"cause":{})", json_string(finding.hang->cause)) : ""));
  }

  const Items& rules() const { return rules_; }
  const Items& results() const { return results_; }

 private:
  void add_rule(const analysis::FindingKind& kind) {
    rule_indices_[std::string(kind.name)] = rules_.size();
    rules_.push_back(fmt::format(
        R"({{"id":{0},"shortDescription":{1},"fullDescription":{1},"help":{1},)"
        R"("properties":{{"category":{2},"tags":["correctness","concurrency"]}}}})",
        json_string(kind.name), message_json(kind.summary), json_string(kind.category)));
  }

  /// A later warplens may have written a kind that the registry lacks.
  size_t rule_of(const std::string& kind) {
    if (!rule_indices_.contains(kind)) add_rule({.name = kind, .summary = kind});
    return rule_indices_.at(kind);
  }

  /// Empty for a file outside the root.
  fs::path under_root(const std::string& file) const {
    const fs::path relative = (root_ / file).lexically_normal().lexically_relative(root_);
    return relative.empty() || *relative.begin() == ".." ? fs::path() : relative;
  }

  /// The innermost one in the user's own tree, since only that can be annotated.
  size_t best_frame(const CodePlace& place) const {
    const auto own = std::ranges::find_if(
        place.frames, [&](const SourceFrame& frame) { return !under_root(frame.file).empty(); });
    return own == place.frames.end() ? 0 : own - place.frames.begin();
  }

  std::string source_keys(const SourceFrame& frame) const {
    const fs::path relative = under_root(frame.file);
    std::string keys =
        relative.empty()
            ? fmt::format(R"("artifactLocation":{{"uri":"file://{}"}},)",
                          percent_encoded((root_ / frame.file).lexically_normal().native()))
            : fmt::format(R"("artifactLocation":{{"uri":"{}","uriBaseId":"%SRCROOT%"}},)",
                          percent_encoded(relative.native()));
    if (frame.line > 0) keys += fmt::format(R"("region":{{"startLine":{}}},)", frame.line);
    return keys;
  }

  std::string location_keys(const Finding& finding, const CodePlace& place, size_t frame,
                            const std::string& label) const {
    const bool has_file = frame < place.frames.size() && !place.frames[frame].file.empty();
    return fmt::format(
        R"("physicalLocation":{{{}"address":{{"relativeAddress":{},"kind":"instruction"}}}},)"
        R"("logicalLocations":[{{"fullyQualifiedName":{},"kind":"function"}}],"message":{})",
        has_file ? source_keys(place.frames[frame]) : "", place.pc,
        json_string(place.function.empty() ? finding.kernel : demangle(place.function)),
        message_json(fmt::format("{}{}; pc {:#x}{}{}", label, frame > 0 ? ", inlined here" : "",
                                 place.pc, place.sass.empty() ? "" : ": ", place.sass)));
  }

  const fs::path root_;
  Items rules_;
  std::map<std::string, size_t> rule_indices_;
  Items results_;
  std::map<uint64_t, size_t> alike_;
};

std::string invocation_json(const Document& document) {
  const Report& report = document.report;
  Items notifications;
  const auto notify = [&](std::string_view level, const std::string& text) {
    notifications.push_back(
        fmt::format(R"({{"level":"{}","message":{}}})", level, message_json(text)));
  };
  for (const Unchecked& entry : report.unchecked) {
    notify("error", entry.kernel.empty() ? "Unchecked: " + entry.reason
                                         : fmt::format("Unchecked: {} of {}: {}",
                                                       counted(entry.count, "launch", "es"),
                                                       entry.kernel, entry.reason));
  }
  if (const int status = report.command_status.value_or(0); status != 0) {
    notify("error", fmt::format("The command failed with status {}", status));
  }
  if (notifications.empty() && report.exit_status() == ExitStatus::kUnchecked) {
    notify("error", "No launch was checked");
  }
  const bool is_complete = notifications.empty();
  for (const Skipped& entry : report.skipped) {
    notify("note", fmt::format("Skipped on request: {} ({})", entry.reason,
                               counted(entry.count, "launch", "es")));
  }
  for (const Suppressed& entry : report.suppressed) {
    notify("note", fmt::format("Suppressed: {} by {}:{}: {}", counted(entry.findings, "finding"),
                               entry.file, entry.line, entry.rule));
  }
  return fmt::format(R"({{"executionSuccessful":{},"toolExecutionNotifications":[{}]}})",
                     is_complete, fmt::join(notifications, ","));
}

std::string properties_json(const Document& document) {
  std::string verdict = verdict_line(document.report, document.sought);
  verdict.pop_back();
  std::string keys = fmt::format(R"("verdict":{})", json_string(verdict));
  const auto add = [&](std::string_view key, std::string_view value) {
    keys += fmt::format(R"(,"{}":{})", key, value);
  };
  if (!document.command.empty()) add("command", json_string(document.command));
  if (document.reproduction) add("reproduction", reproduction_json(*document.reproduction));
  if (document.opinion) add("model_opinion", opinion_json(*document.opinion));
  return fmt::format("{{{}}}", keys);
}

}  // namespace

std::string document_sarif(const Document& document, const fs::path& root) {
  Results results(root);
  for (const Finding& finding : document.report.findings) results.add(finding);
  return fmt::format(
      R"({{"$schema":"{}","version":"2.1.0","runs":[{{"tool":{{"driver":{{"name":"warplens",)"
      R"("version":"{}","rules":[{}]}}}},"originalUriBaseIds":{{"%SRCROOT%":{{"uri":"file://{}"}}}},)"
      R"("invocations":[{}],"results":[{}],"properties":{}}}]}})",
      kSchema, WARPLENS_VERSION, fmt::join(results.rules(), ","),
      percent_encoded((root / "").native()), invocation_json(document),
      fmt::join(results.results(), ","), properties_json(document));
}

fs::path checkout_root() {
  std::error_code absent;
  fs::path start = fs::current_path(absent);
  if (absent) return "/";
  for (fs::path folder = start; folder.has_relative_path(); folder = folder.parent_path()) {
    if (fs::exists(folder / ".git", absent)) return folder;
  }
  return start;
}

}  // namespace warplens::report
