#include "report/collector.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "report/json.h"

namespace warplens::report {
namespace {

/// A site is its source line where there is one, so that the copies in an unrolled loop are one.
/// Variants of a kernel can share a name, so a pc alone does not tell the instruction.
std::string identity_of(const analysis::Side& side, bool with_warp) {
  const analysis::CodePlace& place = side.place;
  std::string text = place.function;
  for (const analysis::SourceFrame& frame : place.frames)
    text += fmt::format("\t{}:{:08}", frame.file, frame.line);
  if (place.frames.empty()) text += fmt::format("\t{:08x}\t{}", place.pc, place.sass);
  text.append("\t").append(side.action);
  if (with_warp) {
    text +=
        fmt::format("\t{:08x}{:08x}{:08x}{:08x}", side.cta[2], side.cta[1], side.cta[0], side.warp);
  }
  return text;
}

/// The counts must be equal. The text only settles ties between processes.
bool is_better_example(const Finding& one, const Finding& other) {
  const auto rank = [](const Finding& f) { return std::tuple(f.severity, f.launch_id); };
  return rank(one) != rank(other) ? rank(one) < rank(other)
                                  : finding_json(one) < finding_json(other);
}

}  // namespace

Unchecked too_many_findings() {
  return {"", fmt::format("only {} findings of each severity are kept", kMostFindings)};
}

Unchecked too_many_unchecked(uint64_t launches) {
  return {"", fmt::format("more than the {} entries that are listed", kMostUnchecked), launches};
}

std::string identity_of(const Finding& finding) {
  const analysis::FindingKind* kind = analysis::find_finding_kind(finding.kind);
  std::vector<std::string> sides;
  sides.reserve(finding.sides.size());
  for (const analysis::Side& side : finding.sides) {
    sides.push_back(identity_of(side, kind && kind->one_for_each_warp));
  }
  if (sides.empty()) sides.push_back(finding.message);
  std::ranges::sort(sides);
  return fmt::format("{}\n{}\n{}", finding.kernel, fmt::join(sides, "\n"),
                     kind_in_any_order(finding.kind));
}

void Collector::add(Finding finding) {
  std::string identity = identity_of(finding);
  if (const auto found = findings_.find(identity); found != findings_.end()) {
    Finding& kept = found->second;
    kept.count = finding.count += kept.count;
    if (!is_better_example(finding, kept)) return;
    --held(kept.severity);
    ++held(finding.severity);
    kept = std::move(finding);
  } else if (held(finding.severity) < kMostFindings) {
    ++held(finding.severity);
    findings_.emplace(std::move(identity), std::move(finding));
  } else if (!std::exchange(dropped_findings_, true)) {
    add(too_many_findings());
  }
}

void Collector::add(const Unchecked& unchecked) {
  const bool fits = unchecked_.size() < kMostUnchecked ||
                    unchecked_.contains({unchecked.kernel, unchecked.reason});
  const Unchecked kept = fits ? unchecked : too_many_unchecked(unchecked.count);
  unchecked_[{kept.kernel, kept.reason}] += kept.count;
}

void Collector::add(analysis::Findings found) {
  for (Finding& finding : found.findings) add(std::move(finding));
  for (const Unchecked& unchecked : found.unchecked) add(unchecked);
}

void Collector::add_checked(const std::string& kernel, uint64_t launches) {
  if (launches > 0) kernels_.insert(kernel);
  launches_ += launches;
}

Report Collector::report() const {
  Report report{.kernels = kernels_.size(), .launches = launches_};
  for (const auto& [identity, finding] : findings_) {
    report.findings.emplace_back(finding).count = std::max<uint64_t>(finding.count, 1);
  }
  std::ranges::stable_sort(report.findings, {}, &Finding::severity);
  for (const auto& [key, count] : unchecked_) {
    report.unchecked.push_back({key.first, key.second, count});
  }
  for (const auto& [reason, count] : skipped_) report.skipped.push_back({reason, count});
  return report;
}

}  // namespace warplens::report
