#include "debugger/peer_records.h"

#include <fmt/core.h>

#include <algorithm>

#include "sass/ordering.h"

namespace warplens::debugger {
namespace {

using sass::Role;
using Looks = std::vector<const PeerRecord*>;

/// The role of the wait that a warp was at in every look.
std::optional<Role> lasting_wait(const Looks& looks) {
  const auto is_alike = [&](const PeerRecord* look) { return look->pc == looks.front()->pc; };
  if (looks.size() < 2 || !std::ranges::all_of(looks, is_alike)) return std::nullopt;
  const sass::Arch arch = *sass::find_arch(90);
  const Role role =
      sass::ordering_of(sass::parse_instruction(looks.front()->sass, arch), arch).role;
  const bool waits = role == Role::kBarrier || role == Role::kClusterWait ||
                     role == Role::kWarpMeeting || role == Role::kMbarrierWait;
  return waits ? std::optional(role) : std::nullopt;
}

analysis::Finding finding_at(const PeerRecord& record, const std::string& kernel) {
  return {
      .kind = std::string(analysis::kind::kHang),
      .kernel = kernel,
      .message = "Every warp of the CTA stayed at a wait in every sample.",
      .advice = "These records lack the kernel's code; `warplens hang` can find the cause.",
      .sides =
          {{"wait", {.pc = record.pc, .sass = record.sass}, record.cta, record.warp, record.lanes}},
      .hang = analysis::HangCause{"unknown"}};
}

}  // namespace

Verdict judge_peer_records(std::span<const PeerRecord> records, const std::string& kernel) {
  std::map<Dim3, std::map<uint32_t, Looks>> ctas;
  for (const PeerRecord& record : records) ctas[record.cta][record.warp].push_back(&record);
  Verdict verdict{.kind = Verdict::Kind::kOutOfScope, .kernel = kernel};
  std::map<uint32_t, analysis::Finding> findings;
  for (const auto& [cta, warps] : ctas) {
    bool all_wait = true;
    for (const auto& [warp, looks] : warps) {
      const auto wait = lasting_wait(looks);
      all_wait &= wait.has_value();
      ++verdict.warps;
      ++verdict.status_counts[!wait                         ? "UNKNOWN"
                              : wait == Role::kMbarrierWait ? "LOOPING"
                                                            : "BARRIER"];
      verdict.samples = std::max<uint64_t>(verdict.samples, looks.size());
    }
    if (!all_wait) continue;
    for (const auto& [warp, looks] : warps) {
      analysis::Finding& finding =
          findings.try_emplace(looks.front()->pc, finding_at(*looks.front(), kernel)).first->second;
      if (finding.sides.front().cta == cta) finding.hang->warps.push_back(warp);
    }
  }
  for (auto& entry : findings) verdict.found.findings.push_back(std::move(entry.second));
  if (findings.empty()) {
    verdict.found.unchecked.push_back(
        {kernel,
         "no CTA has all its warps at a proven wait, and these records cannot show progress"});
  } else {
    verdict.kind = kind_of_hang(verdict);
  }
  return verdict;
}

}  // namespace warplens::debugger
