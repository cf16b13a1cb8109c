#include "analysis/hang/explanation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "analysis/excerpts.h"

namespace warplens::analysis::hang {
namespace {

using Kind = Wait::Kind;

constexpr size_t kMostNamedPlaces = 3;

/// As "warp 3" or "warps 0-2, 5".
std::string name_warps(const std::set<uint32_t>& warps) {
  std::vector<std::string> runs;
  for (auto at = warps.begin(); at != warps.end();) {
    const uint32_t first = *at;
    uint32_t last = first;
    while (++at != warps.end() && *at == last + 1) ++last;
    runs.push_back(first == last ? fmt::format("{}", first) : fmt::format("{}-{}", first, last));
  }
  return fmt::format("warp{} {}", warps.size() == 1 ? "" : "s", fmt::join(runs, ", "));
}

/// The innermost frame in the kernel's own file, since the innermost of all is often a header's.
std::string name_place(const CodePlace& place) {
  if (place.frames.empty()) return fmt::format("pc {:#x}", place.pc);
  const SourceFrame& frame =
      *std::ranges::find(place.frames, place.frames.back().file, &SourceFrame::file);
  return fmt::format("{}:{}", frame.file.substr(frame.file.rfind('/') + 1), frame.line);
}

class Explainer {
 public:
  Explainer(const WaitNode& node, const Waiter& first, const Snapshot& snapshot)
      : node_(node), first_(first), snapshot_(snapshot), geometry_(snapshot.launch) {}

  Finding finding() const {
    std::set<uint32_t> warps;
    for (const Waiter& waiter : node_.waiters) {
      if (waiter.cta == first_.cta && waiter.instruction == first_.instruction)
        warps.insert(waiter.id.warp);
    }
    std::vector<std::string> parts{fmt::format("{} wait{} at {} {}", name_warps(warps),
                                               warps.size() == 1 ? "s" : "",
                                               name_place(place(first_.instruction)), object())};
    add_history(parts);
    add_waiters(node_.awaited, "could end it, but", parts);
    if (node_.wait.kind != Kind::kMbarrier) add_waiters(node_.unable, "will not come, and", parts);
    Finding finding{.kind = std::string(kind::kHang),
                    .severity = node_.is_root() ? Severity::kError : Severity::kInfo,
                    .message = fmt::format("{}", fmt::join(parts, "; ")),
                    .advice = advice(),
                    .sides = {side("wait", first_)},
                    .hang = HangCause{std::string(node_.cause), {warps.begin(), warps.end()}}};
    Evidence evidence{.listings = {listing_around(*snapshot_.kernel, first_.instruction)}};
    if (const std::optional<uint32_t> culprit = add_culprit(finding.sides))
      evidence.listings.push_back(listing_around(*snapshot_.kernel, *culprit));
    finding.evidence = SharedEvidence(std::move(evidence));
    return finding;
  }

  WaitGraph::Wait summary() const {
    WaitGraph::Wait wait{.object = object(), .cause = std::string(node_.cause)};
    add_history(wait.notes);
    return wait;
  }

 private:
  CodePlace place(uint32_t opcode_id) const { return place_of(*snapshot_.kernel, opcode_id); }

  Side side(std::string action, const Waiter& waiter) const {
    return {std::move(action), place(waiter.instruction), waiter.cta->cta, waiter.id.warp,
            waiter.state->lanes};
  }

  const MbarrierState::History* history() const {
    return node_.mbarrier != nullptr && node_.mbarrier->history ? &*node_.mbarrier->history
                                                                : nullptr;
  }

  std::string name(const std::vector<WarpId>& ids) const {
    std::map<uint32_t, std::set<uint32_t>> by_rank;
    for (const WarpId id : ids) by_rank[id.rank].insert(id.warp);
    std::vector<std::string> names;
    names.reserve(by_rank.size());
    for (const auto& [rank, warps] : by_rank)
      names.push_back(name_warps(warps) +
                      (rank == first_.id.rank ? "" : fmt::format(" of rank {}", rank)));
    return fmt::format("{}", fmt::join(names, " and "));
  }

  std::string object() const {
    const Wait& wait = node_.wait;
    const std::string address =
        wait.object ? fmt::format("{:#x}", *wait.object) : "(address not read)";
    switch (wait.kind) {
      case Kind::kMbarrier: return fmt::format("on mbarrier {}{}", address, mbarrier());
      case Kind::kBarrier: {
        const std::string id = wait.object ? fmt::format("{}", *wait.object) : "(id not read)";
        const int arrived = 32 * std::popcount(node_.arrived_warps);
        if (wait.value.value_or(0) == 0) return fmt::format("on barrier {}, for the whole CTA", id);
        return fmt::format("on barrier {}, which has {} of {} threads", id, arrived,
                           wait.value.value_or(0));
      }
      case Kind::kClusterBarrier: return "on the cluster barrier";
      case Kind::kWarpSync: return fmt::format("for lanes {} of the warp", address);
      case Kind::kFlag: break;
    }
    return fmt::format("on the {} word at {}{}", wait.flag_is_shared ? "shared" : "global", address,
                       wait.value ? fmt::format(", which stays {}", *wait.value) : "");
  }

  std::string mbarrier() const {
    const MbarrierState* state = node_.mbarrier;
    const std::string parity =
        node_.wait.value ? fmt::format(", parity {}", *node_.wait.value) : "";
    if (state == nullptr) return parity + ", whose state is not known";
    std::string text = history() ? fmt::format(", phase {}", history()->phase) : parity;
    text += fmt::format(", which has {} of {} arrivals", int64_t{state->expected} - state->pending,
                        state->expected);
    if (history() && (history()->bytes_expected != 0 || history()->bytes_delivered != 0))
      return text + fmt::format(" and {} of {} bytes", history()->bytes_delivered,
                                history()->bytes_expected);
    if (state->pending_bytes == 0) return text;
    return text + fmt::format(" and {} bytes too {}", std::abs(state->pending_bytes),
                              state->pending_bytes > 0 ? "few" : "many");
  }

  bool has_exited(WarpId id) const {
    const auto cta = geometry_.cta_of(geometry_.cluster_of(first_.cta->cta), id.rank);
    const auto state = std::ranges::find(snapshot_.ctas, cta, &CtaState::cta);
    return state == snapshot_.ctas.end() ||
           std::ranges::count(state->warps, id.warp, &WarpState::warp) == 0;
  }

  void add_history(std::vector<std::string>& parts) const {
    const auto say = [&](const std::vector<WarpId>& warps, std::string_view what) {
      if (!warps.empty()) parts.push_back(fmt::format("{}{}", name(warps), what));
    };
    std::vector<WarpId> gone;
    if (const MbarrierState::History* known = history()) {
      say(known->arrived, " arrived");
      for (const WarpId id : known->arrived_before) {
        if (has_exited(id) && std::ranges::count(known->arrived, id) == 0) gone.push_back(id);
      }
      say(gone, ", which arrived there before, exited");
    }
    if (node_.wait.kind == Kind::kFlag) return add_grid(parts);
    if (!gone.empty() || !node_.is_root() || node_.cause == cause::kMissingBytes) return;
    for (uint32_t warp = 0; warp < geometry_.warps(); ++warp) {
      if (has_exited({first_.id.rank, warp})) gone.push_back({first_.id.rank, warp});
    }
    say(gone, " exited");
  }

  void add_grid(std::vector<std::string>& parts) const {
    if (node_.wait.flag_is_shared || !snapshot_.finished_ctas) return;
    parts.push_back(fmt::format("of {} CTAs, {} exited, {} stuck and {} not started", all_ctas(),
                                *snapshot_.finished_ctas, snapshot_.ctas.size(), unstarted_ctas()));
  }

  uint64_t all_ctas() const { return geometry_.clusters() * geometry_.ranks(); }
  uint64_t unstarted_ctas() const {
    const uint64_t started = snapshot_.finished_ctas.value_or(all_ctas()) + snapshot_.ctas.size();
    return all_ctas() - std::min(all_ctas(), started);
  }

  void add_waiters(const std::vector<Waiter>& waiters, std::string_view what,
                   std::vector<std::string>& parts) const {
    std::map<std::string, std::vector<WarpId>> by_place;
    for (const Waiter& waiter : waiters) {
      const std::string where = name_place(place(waiter.instruction));
      if (by_place.size() < kMostNamedPlaces || by_place.contains(where))
        by_place[where].push_back(waiter.id);
    }
    for (const auto& [where, ids] : by_place)
      parts.push_back(
          fmt::format("{} {} wait{} at {}", name(ids), what, ids.size() == 1 ? "s" : "", where));
  }

  /// Returns its opcode_id.
  std::optional<uint32_t> add_culprit(std::vector<Side>& sides) const {
    const MbarrierState::History* known = history();
    if (node_.cause == cause::kMissingBytes && known && known->expected_at &&
        !known->arrived.empty()) {
      sides.push_back(
          {"expect_tx", place(*known->expected_at), first_.cta->cta, known->arrived.back().warp});
      return known->expected_at;
    }
    if (node_.cause != cause::kCircularWait || node_.awaited.empty()) return std::nullopt;
    sides.push_back(side("wait", node_.awaited.front()));
    return node_.awaited.front().instruction;
  }

  std::string advice() const {
    const std::string_view cause = node_.cause;
    if (cause == cause::kMissingArrivals)
      return "Compare the mbarrier's count with the number of threads that arrive, and look for a "
             "path that skips the arrival.";
    if (cause == cause::kMissingBytes)
      return "Make expect_tx equal the bytes that this phase's copies write, also for a partial "
             "tile.";
    if (cause == cause::kWrongPhase) {
      return history() ? "The phase before has completed without this wait seeing it: it waits on "
                         "the wrong parity, or fell a phase behind."
                       : "A phase has completed and the next has not begun: this waits on the "
                         "wrong parity, or once too often.";
    }
    if (cause == cause::kBarrierCount)
      return "Give the barrier the number of threads that really join it.";
    if (cause == cause::kSkippedClusterBarrier)
      return "Every thread of every CTA in the cluster must arrive, or exit.";
    if (cause == cause::kCircularWait)
      return "Each side signals only after its own wait. Signal first, or let a producer's first "
             "wait fall through by starting it on the other parity.";
    if (cause == cause::kMissingLanes) return "Every lane that the mask names must come, or exit.";
    if (cause == cause::kBehindAnother)
      return "This ends when the wait that it is stuck behind does.";
    if (cause != cause::kFlagNeverSet)
      return "No warp of the cluster runs, but the evidence shows no cause.";
    if (!node_.wait.flag_is_shared && unstarted_ctas() > 0)
      return "CTAs that wait keep the others from starting. Launch no more than fit at once, as a "
             "cooperative launch ensures.";
    return "Look for a path on which the writer leaves without setting the flag or releasing the "
           "lock.";
  }

  const WaitNode& node_;
  const Waiter& first_;
  const Snapshot& snapshot_;
  const Geometry geometry_;
};

}  // namespace

Finding explain(const WaitNode& node, const Waiter& first, const Snapshot& snapshot) {
  Finding finding = Explainer(node, first, snapshot).finding();
  const trace::LaunchInfo& launch = snapshot.launch;
  finding.kernel =
      launch.unmangled_name.empty() ? snapshot.kernel->mangled_name : launch.unmangled_name;
  finding.launch_id = launch.grid_launch_id;
  return finding;
}

WaitGraph::Wait summarize(const WaitNode& node, const Snapshot& snapshot) {
  return Explainer(node, node.waiters.front(), snapshot).summary();
}

}  // namespace warplens::analysis::hang
