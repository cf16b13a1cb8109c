#include "analysis/finding.h"

#include <algorithm>

namespace warplens::analysis {
namespace {

constexpr FindingKind kKinds[] = {
    {kind::kReadAfterWrite, "DATA_RACE", "A read that nothing orders after a write"},
    {kind::kWriteAfterRead, "DATA_RACE", "A write that nothing orders after a read"},
    {kind::kWriteAfterWrite, "DATA_RACE", "Unordered writes of different values"},
    {kind::kSameValue, "DATA_RACE", "Unordered writes of the same value"},
    {kind::kMissingFence, "DATA_RACE", "A signal orders two accesses, but no release or acquire"},
    {kind::kNarrowScope, "DATA_RACE", "A fence or an atomic whose scope leaves the other side out"},
    {kind::kMissingProxyFence, "PROXY_FENCE", "No proxy fence before an asynchronous access"},
    {kind::kBeforeStart, "REMOTE_DSM_ENTRY", "A peer's shared memory, before it surely runs"},
    {kind::kAfterExit, "REMOTE_DSM_EXIT", "A CTA's shared memory, when it may have exited"},
    {kind::kMbarrierMisuse, "MBARRIER", "An mbarrier that is uninitialised, or miscounts"},
    {kind::kTensorMemoryLifetime, "TMEM_LIFETIME", "Tensor memory freed while in use", true},
    {kind::kHang, "DEADLOCK", "A wait that nothing will end"},
    {kind::kRacecheck, "RACECHECK", "Imported from compute-sanitizer"},
};

}  // namespace

std::span<const FindingKind> finding_kinds() { return kKinds; }

const FindingKind* find_finding_kind(std::string_view name) {
  const auto* found = std::ranges::find(kKinds, name, &FindingKind::name);
  return found == std::end(kKinds) ? nullptr : found;
}

}  // namespace warplens::analysis
