#include "analysis/hang/diagnosis.h"

#include <algorithm>

#include "analysis/hang/explanation.h"
#include "analysis/hang/pictures.h"
#include "trace/per_kernel.h"

namespace warplens::analysis::hang {
namespace {

using Kind = Wait::Kind;
using Ctas = std::vector<const CtaState*>;

class Doctor {
 public:
  explicit Doctor(const Snapshot& snapshot)
      : snapshot_(snapshot),
        geometry_(snapshot.launch),
        code_(trace::per_kernel<KernelCode>(snapshot.kernel)),
        paths_(*snapshot.kernel, *code_) {}

  Diagnosis diagnose() {
    std::map<ClusterId, Ctas> clusters;
    for (const CtaState& cta : snapshot_.ctas) {
      if (!geometry_.contains(cta.cta)) return {};
      clusters[geometry_.cluster_of(cta.cta)].push_back(&cta);
    }
    std::vector<const Ctas*> proven, stalled;
    for (const auto& [id, cluster] : clusters) {
      const Certainty certainty = certainty_of(cluster);
      if (certainty != Certainty::kRunning)
        (certainty == Certainty::kProven ? proven : stalled).push_back(&cluster);
    }
    const bool all_wait =
        !snapshot_.others_are_running && proven.size() + stalled.size() == clusters.size();
    if (!all_wait) stalled.clear();
    for (const Ctas* cluster : proven) add_findings(*cluster, false);
    for (const Ctas* cluster : stalled) add_findings(*cluster, !proven.empty());

    Diagnosis diagnosis;
    for (auto& [key, finding] : findings_) diagnosis.findings.push_back(std::move(finding));
    std::ranges::stable_sort(diagnosis.findings, {}, &Finding::severity);
    if (!diagnosis.findings.empty())
      diagnosis.certainty = proven.empty() ? Certainty::kStalled : Certainty::kProven;
    return diagnosis;
  }

 private:
  Certainty certainty_of(const CtaState& cta, const WarpState& warp) {
    if (warp.status != WarpState::Status::kBlocked || !warp.wait) return Certainty::kRunning;
    // Lanes that went to wait for the rest of their warp, and may have been let go unseen.
    if (!warp.instruction) return Certainty::kStalled;
    if (*warp.instruction >= code_->instructions.size()) return Certainty::kRunning;
    const Wait& wait = *warp.wait;
    if (wait.kind != Kind::kMbarrier && wait.kind != Kind::kFlag) return Certainty::kProven;
    if (wait.flag_is_external || paths_.may_give_up(*warp.instruction)) return Certainty::kRunning;
    if (wait.kind == Kind::kFlag)
      return wait.flag_is_shared ? Certainty::kProven : Certainty::kStalled;

    const auto barrier = cta.mbarriers.find(static_cast<uint32_t>(wait.object.value_or(~0U)));
    const bool is_over = barrier != cta.mbarriers.end() && !barrier->second.history && wait.value &&
                         *wait.value != barrier->second.parity;
    return is_over ? Certainty::kRunning : Certainty::kProven;
  }

  /// Only a cluster's own warps reach its barriers and shared memory.
  Certainty certainty_of(const Ctas& cluster) {
    std::optional<Certainty> least;
    for (const CtaState* cta : cluster) {
      for (const WarpState& warp : cta->warps)
        least = std::min(least.value_or(Certainty::kProven), certainty_of(*cta, warp));
    }
    return least.value_or(Certainty::kRunning);
  }

  void add_findings(const Ctas& cluster, bool flags_are_behind) {
    std::vector<WaitNode> nodes = build_wait_graph(cluster, geometry_, *code_, paths_);
    for (WaitNode& node : nodes) {
      if (flags_are_behind && node.wait.kind == Kind::kFlag) node.cause = cause::kBehindAnother;
    }
    for (size_t index = 0; index < nodes.size(); ++index) {
      const WaitNode& node = nodes[index];
      std::set<std::pair<const CtaState*, uint32_t>> counted;
      for (const Waiter& waiter : node.waiters) {
        if (!counted.emplace(waiter.cta, waiter.instruction).second) continue;
        const auto [found, is_new] = findings_.try_emplace({waiter.instruction, node.cause});
        if (is_new) {
          found->second = explain(node, waiter, snapshot_);
          add_pictures(found->second, nodes, index, *waiter.cta);
        } else {
          ++found->second.count;
        }
      }
    }
  }

  void add_pictures(Finding& finding, const std::vector<WaitNode>& nodes, size_t own,
                    const CtaState& cta) {
    if (!cta_groups_) cta_groups_.emplace(snapshot_);
    Evidence evidence = *finding.evidence.get();
    evidence.wait_graph = draw_wait_graph(nodes, own, snapshot_);
    evidence.warp_map = cta_groups_->draw(cta);
    finding.evidence = SharedEvidence(std::move(evidence));
  }

  const Snapshot& snapshot_;
  const Geometry geometry_;
  const std::shared_ptr<const KernelCode> code_;
  Paths paths_;
  std::optional<CtaGroups> cta_groups_;
  std::map<std::pair<uint32_t, std::string_view>, Finding> findings_;
};

}  // namespace

Diagnosis diagnose(const Snapshot& snapshot) {
  if (!snapshot.kernel || snapshot.ctas.empty() || !Geometry(snapshot.launch).is_possible())
    return {};
  return Doctor(snapshot).diagnose();
}

}  // namespace warplens::analysis::hang
