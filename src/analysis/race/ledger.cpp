#include "analysis/race/ledger.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/race/timeline.h"

namespace warplens::analysis::race {

Ledger::Ledger(const trace::KernelInfo& kernel, const Program& program,
               const trace::LaunchInfo& launch, std::function<void(const Finding&)> on_finding)
    : kernel_(kernel),
      program_(program),
      geometry_(launch),
      name_(launch.unmangled_name.empty() ? kernel.mangled_name : launch.unmangled_name),
      launch_id_(launch.grid_launch_id),
      on_finding_(std::move(on_finding)) {}

Ledger::Key Ledger::key_of(const Violation& violation) {
  const Actor& first = violation.first ? violation.first->actor : violation.second.actor;
  const uint32_t second = violation.second.actor.opcode_id;
  if (violation.cause == Cause::kTensorMemoryFreed) {
    const uint64_t warp =
        uint64_t{static_cast<uint32_t>(first.cluster)} << 16 | first.rank << 8 | first.warp;
    return {violation.cause, violation.severity, second, second, warp};
  }
  return key_of(violation.cause, violation.severity, first, violation.second.actor);
}

Ledger::Counter& Ledger::enter(const Violation& violation, const Cluster& found_in) {
  const Key key = key_of(violation);
  const std::lock_guard lock(mutex_);
  if (entries_.size() >= kMostFindings && !entries_.contains(key)) return unlisted_;
  const auto [at, is_new] = entries_.try_emplace(key);
  Entry& entry = at->second;
  if (!is_new) return entry.count;
  entry.finding = describe(violation, kernel_, program_, geometry_);
  entry.finding.kernel = name_;
  entry.finding.launch_id = launch_id_;
  if (entries_.size() <= kMostWithEvidence)
    entry.finding.evidence = SharedEvidence(evidence_of(violation, entry.finding, found_in));
  if (is_in_doubt_) entry.finding.severity = std::max(entry.finding.severity, Severity::kWarning);
  if (on_finding_) on_finding_(entry.finding);
  return entry.count;
}

void Ledger::note_unchecked(std::string reason) {
  const std::lock_guard lock(mutex_);
  unchecked_.insert(std::move(reason));
}

Findings Ledger::close() {
  if (unlisted_ > 0)
    note_unchecked(fmt::format("only its first {} findings are listed", kMostFindings));
  Findings all;
  for (auto& [key, entry] : entries_) {
    entry.finding.count = entry.count;
    if (is_in_doubt_) entry.finding.severity = std::max(entry.finding.severity, Severity::kWarning);
    all.findings.push_back(std::move(entry.finding));
  }
  for (const std::string& reason : unchecked_) all.unchecked.push_back({name_, reason});
  return all;
}

}  // namespace warplens::analysis::race
