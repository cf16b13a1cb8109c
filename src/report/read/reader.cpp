#include "report/read/reader.h"

#include "report/json.h"
#include "report/read/document_reader.h"
#include "report/read/evidence.h"
#include "report/read/fields.h"

namespace warplens::report {
namespace {

using analysis::Side;

Severity severity_from(const Fields& name) {
  for (const Severity severity : {Severity::kError, Severity::kWarning, Severity::kInfo}) {
    if (name.text() == severity_name(severity)) return severity;
  }
  name.refuse("is not error, warning or info");
}

Side side_from(const Fields& fields) {
  Side side{.action = fields["action"].text(),
            .place = place_from(fields),
            .cta = cta_from(fields["cta"])};
  fields.get("warp", side.warp);
  fields.get("lanes", side.lanes);
  return side;
}

/// Neighbours with the same pc are the frames of one side.
std::vector<Side> sides_from_locations(const Fields& locations) {
  std::vector<Side> sides;
  for (const Fields& location : locations.items()) {
    uint32_t pc = 0;
    location.get("pc", pc);
    if (sides.empty() || sides.back().place.pc != pc) sides.push_back({.place = {.pc = pc}});
    const analysis::SourceFrame frame = frame_from(location);
    if (!frame.file.empty()) sides.back().place.frames.push_back(frame);
  }
  return sides;
}

analysis::TensorMemoryLifetime lifetime_from(const Fields& fields) {
  analysis::TensorMemoryLifetime lifetime{.dealloc_pc = fields["dealloc_pc"].number<uint32_t>()};
  if (fields.has("guard_barrier_offset")) {
    lifetime.guard_barrier_offset = fields["guard_barrier_offset"].number<uint32_t>();
  }
  for (const Fields& pc : fields.items_of("ldtm_pcs")) {
    lifetime.ldtm_pcs.push_back(pc.number<uint32_t>());
  }
  return lifetime;
}

analysis::HangCause hang_from(const Fields& fields) {
  analysis::HangCause hang{.cause = fields["cause"].text()};
  for (const Fields& warp : fields.items_of("warps")) hang.warps.push_back(warp.number<uint32_t>());
  return hang;
}

}  // namespace

Finding finding_from(const Fields& fields) {
  Finding finding{.kind = fields["kind"].text(),
                  .severity = severity_from(fields["severity"]),
                  .kernel = fields["kernel"].text(),
                  .message = fields["message"].text()};
  fields.get("advice", finding.advice);
  fields.get("count", finding.count);
  fields.get("launch_id", finding.launch_id);
  for (const Fields& side : fields.items_of("sides")) finding.sides.push_back(side_from(side));
  if (finding.sides.empty()) finding.sides = sides_from_locations(fields["locations"]);
  if (fields.has("overlap")) {
    const Fields overlap = fields["overlap"];
    finding.overlap = {overlap["space"].text(), overlap["address"].number<uint64_t>(),
                       overlap["bytes"].number<uint32_t>()};
  }
  if (fields.has("last_ordered_by")) {
    finding.last_ordered_by = place_from(fields["last_ordered_by"]);
  }
  if (fields.has("tensor_memory")) finding.tensor_memory = lifetime_from(fields["tensor_memory"]);
  if (fields.has("hang")) finding.hang = hang_from(fields["hang"]);
  if (fields.has("evidence")) {
    finding.evidence =
        analysis::SharedEvidence(evidence_from(fields["evidence"], finding.sides.size()));
  }
  return finding;
}

Report report_from(const Fields& root) {
  if (root.has("version") && root["version"].number<uint64_t>() > kFormatVersion) {
    root["version"].refuse("is of a later warplens, which is needed to read it");
  }
  Report report;
  for (const Fields& item : root["findings"].items()) report.findings.push_back(finding_from(item));
  for (const Fields& item : root["unchecked"].items()) {
    Unchecked& unchecked = report.unchecked.emplace_back(Unchecked{"", item["reason"].text()});
    item.get("kernel", unchecked.kernel);
    item.get("count", unchecked.count);
  }
  for (const Fields& item : root.items_of("skipped")) {
    report.skipped.push_back({item["reason"].text(), item["count"].number<uint64_t>()});
  }
  for (const Fields& item : root.items_of("suppressed")) {
    report.suppressed.push_back({item["file"].text(), item["line"].number<uint32_t>(),
                                 item["rule"].text(), item["findings"].number<uint64_t>()});
  }
  if (!root.has("summary")) return report;
  const Fields summary = root["summary"];
  summary.get("kernels", report.kernels);
  summary.get("launches", report.launches);
  if (summary.has("command_status")) {
    report.command_status = summary["command_status"].number<int>();
  }
  return report;
}

Result<Report> parse_report(std::string_view json) {
  simdjson::dom::parser parser;
  Report report;
  WL_TRY(with_fields(parser, json, [&](const Fields& root) { report = report_from(root); }));
  return report;
}

Result<Report> read_report(const std::filesystem::path& path) {
  WL_ASSIGN(Document document, read_document(path));
  return std::move(document.report);
}

}  // namespace warplens::report
