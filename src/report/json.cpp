#include "report/json.h"

#include "report/evidence_json.h"
#include "report/json_parts.h"

namespace warplens::report {
namespace {

using analysis::Side;
using analysis::SourceFrame;

std::string side_json(const Side& side) {
  return fmt::format(R"({{"action":{},{},"cta":[{}],"warp":{},"lanes":{}}})",
                     json_string(side.action), place_keys(side.place), fmt::join(side.cta, ","),
                     side.warp, hex(side.lanes));
}

std::string locations_json(const Finding& finding) {
  const std::vector<SourceFrame> no_lines(1);
  std::vector<std::string> locations;
  for (const Side& side : finding.sides) {
    for (const SourceFrame& frame : side.place.frames.empty() ? no_lines : side.place.frames) {
      locations.push_back(fmt::format(R"({{"file":{},"line":{},"pc":{}}})", json_string(frame.file),
                                      frame.line, hex(side.place.pc)));
    }
  }
  return joined(locations);
}

std::string overlap_json(const analysis::Overlap& overlap) {
  return fmt::format(R"({{"space":{},"address":{},"bytes":{}}})", json_string(overlap.space),
                     hex(overlap.address), overlap.bytes);
}

std::string lifetime_keys(const analysis::TensorMemoryLifetime& lifetime) {
  return fmt::format(R"("dealloc_pc":{},"guard_barrier_offset":{},"ldtm_pcs":{})",
                     hex(lifetime.dealloc_pc), or_null(lifetime.guard_barrier_offset, hex),
                     array_of(lifetime.ldtm_pcs, hex));
}

std::string hang_json(const analysis::HangCause& hang) {
  return fmt::format(R"({{"cause":{},"warps":[{}]}})", json_string(hang.cause),
                     fmt::join(hang.warps, ","));
}

/// With its comma; empty when there is none.
std::string evidence_key(const Finding& finding) {
  const analysis::Evidence* evidence = finding.evidence.get();
  return evidence != nullptr ? fmt::format(R"(,"evidence":{})", evidence_json(*evidence)) : "";
}

/// CUTracer's key, with its comma; empty when there are none.
std::string violations_key(const Report& report) {
  std::vector<std::string> items;
  for (size_t i = 0; i < report.findings.size(); ++i) {
    const Finding& finding = report.findings[i];
    if (!finding.tensor_memory) continue;
    items.push_back(fmt::format(R"({{"finding":{},"kernel":{},{}}})", i,
                                json_string(finding.kernel),
                                lifetime_keys(*finding.tensor_memory)));
  }
  return items.empty() ? "" : R"(,"tmem_lifetime_violations":)" + joined(items);
}

std::string unchecked_json(const Unchecked& unchecked) {
  return fmt::format(R"({{"kernel":{},"reason":{},"count":{}}})", json_string(unchecked.kernel),
                     json_string(unchecked.reason), unchecked.count);
}

std::string skipped_json(const Skipped& skipped) {
  return fmt::format(R"({{"reason":{},"count":{}}})", json_string(skipped.reason), skipped.count);
}

std::string suppressed_json(const Suppressed& entry) {
  return fmt::format(R"({{"file":{},"line":{},"rule":{},"findings":{}}})", json_string(entry.file),
                     entry.line, json_string(entry.rule), entry.findings);
}

std::string summary_json(const Report& report) {
  return fmt::format(R"({{"kernels":{},"launches":{},"errors":{},"warnings":{},"infos":{},)"
                     R"("tmem_lifetime":{},"command_status":{}}})",
                     report.kernels, report.launches, report.count(Severity::kError),
                     report.count(Severity::kWarning), report.count(Severity::kInfo),
                     report.count(analysis::kind::kTensorMemoryLifetime),
                     or_null(report.command_status, [](int n) { return std::to_string(n); }));
}

}  // namespace

std::string finding_json(const Finding& finding) {
  const analysis::FindingKind* kind = analysis::find_finding_kind(finding.kind);
  return fmt::format(
      R"({{"kind":{},"severity":"{}","kernel":{},"message":{},"locations":{},"category":{},)"
      R"("advice":{},"count":{},"launch_id":{},"sides":{},"overlap":{},"last_ordered_by":{},)"
      R"("tensor_memory":{},"hang":{}{}}})",
      json_string(finding.kind), severity_name(finding.severity), json_string(finding.kernel),
      json_string(finding.message), locations_json(finding),
      json_string(kind ? kind->category : ""), json_string(finding.advice), finding.count,
      finding.launch_id, array_of(finding.sides, side_json), or_null(finding.overlap, overlap_json),
      or_null(finding.last_ordered_by, place_json),
      or_null(finding.tensor_memory,
              [](const auto& t) { return fmt::format("{{{}}}", lifetime_keys(t)); }),
      or_null(finding.hang, hang_json), evidence_key(finding));
}

std::string report_json(const Report& report) {
  return fmt::format(
      R"({{"version":{},"findings":{},"unchecked":{},"skipped":{},"suppressed":{}{},"summary":{}}})",
      kFormatVersion, array_of(report.findings, finding_json),
      array_of(report.unchecked, unchecked_json), array_of(report.skipped, skipped_json),
      array_of(report.suppressed, suppressed_json), violations_key(report), summary_json(report));
}

}  // namespace warplens::report
