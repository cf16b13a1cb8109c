#include "debugger/verdict.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <set>

#include "analysis/geometry.h"
#include "analysis/hang/diagnosis.h"
#include "debugger/blocker.h"

namespace warplens::debugger {
namespace {

using analysis::hang::Certainty;
using analysis::hang::WarpState;
using Kind = Verdict::Kind;
using History = std::vector<const Sample*>;  ///< Of one launch.

struct State {
  uint64_t hash = 0;
  uint64_t lanes = 0;

  bool operator==(const State&) const = default;
};
using States = std::map<analysis::ClusterId, State>;

/// A stuck loop has few states, so it soon shows one again.
constexpr size_t kFreshSamples = 5;
constexpr uint64_t kAbsencesOfAnEndedKernel = 5;

std::map<std::pair<uint32_t, uint64_t>, History> by_launch(std::span<const Sample> samples) {
  std::map<std::pair<uint32_t, uint64_t>, History> launches;
  for (const Sample& sample : samples)
    launches[{sample.device, sample.launch.grid_launch_id}].push_back(&sample);
  return launches;
}

bool is_loop(const Wait& wait) {
  return wait.kind == Wait::Kind::kMbarrier || wait.kind == Wait::Kind::kFlag;
}

/// A barrier that has all its warps has released them, though they have not moved yet.
bool is_released(const Sample& sample, const LanesSample& waiter) {
  const Wait& wait = *waiter.wait;
  if (wait.kind != Wait::Kind::kBarrier || !wait.value) return false;
  std::set<uint32_t> alive, arrived;
  for (const LanesSample& other : sample.lanes) {
    if (other.at.cta != waiter.at.cta) continue;
    alive.insert(other.at.warp);
    if (other.wait && other.wait->kind == wait.kind && other.wait->object == wait.object)
      arrived.insert(other.at.warp);
  }
  return *wait.value == 0 ? arrived == alive : arrived.size() * trace::kLanes >= *wait.value;
}

bool is_waiting(const Sample& sample, const LanesSample& lanes) {
  return lanes.wait && lanes.focus && !is_released(sample, lanes);
}

States states_of(const Sample& sample) {
  const analysis::Geometry geometry(sample.launch);
  States states;
  for (const LanesSample& lanes : sample.lanes) {
    const Wait wait = lanes.wait.value_or(Wait{});
    const auto barrier = lanes.mbarrier.value_or(analysis::hang::MbarrierState{});
    uint64_t state = 0;
    for (const uint64_t part : std::initializer_list<uint64_t>{
             geometry.rank_of(lanes.at.cta), lanes.at.warp, lanes.blocker.value_or(~0U),
             is_loop(wait) ? 0 : lanes.observed, wait.object.value_or(0), wait.value.value_or(0),
             barrier.pending, static_cast<uint64_t>(barrier.pending_bytes), barrier.parity})
      mix(state, part);
    // A sum over lanes, since those of one loop may stop at different places in it.
    State& sum = states[geometry.cluster_of(lanes.at.cta)];
    sum.hash += state * lanes.at.lanes + lanes.register_hash.value_or(0);
    sum.lanes += std::popcount(lanes.at.lanes);
  }
  return states;
}

/// The clusters that the latest samples show alike. cuda-gdb leaves an SM out of some samples.
/// Lanes never come back, so an earlier sample with fewer was incomplete, and does not count.
std::set<analysis::ClusterId> still_clusters(const History& history, size_t samples) {
  std::vector<States> states;
  for (const Sample* sample : history) states.push_back(states_of(*sample));
  std::set<analysis::ClusterId> still;
  for (const auto& [id, last] : states.back()) {
    size_t alike = 0;
    for (size_t at = states.size(); at-- > 0;) {
      const auto found = states[at].find(id);
      if (found == states[at].end() || found->second.lanes < last.lanes) continue;
      if (found->second != last) break;
      ++alike;
    }
    if (alike >= samples) still.insert(id);
  }
  return still;
}

Milliseconds still_for(const History& history) {
  const Sample& last = *history.back();
  const States states = states_of(last);
  Milliseconds since = last.ran;
  for (size_t at = history.size(); at-- > 0;) {
    const Sample& sample = *history[at];
    if (sample.warps < last.warps) continue;
    if (sample.ctas_hash != last.ctas_hash || sample.waits_hash != last.waits_hash ||
        states_of(sample) != states)
      break;
    since = sample.ran;
  }
  return last.ran - since;
}

/// Warps keep ending, or keep showing registers that none showed before.
bool makes_progress(const History& history) {
  std::set<uint64_t> seen;
  size_t fresh_in_a_row = 0;
  for (const Sample* sample : history) {
    const size_t before = seen.size();
    seen.insert(sample->ctas_hash);
    for (const LanesSample& lanes : sample->lanes) {
      if (lanes.register_hash && !lanes.only_polls) seen.insert(*lanes.register_hash);
    }
    fresh_in_a_row = seen.size() > before ? fresh_in_a_row + 1 : 0;
  }
  return fresh_in_a_row >= kFreshSamples;
}

analysis::hang::Snapshot snapshot_of(const Sample& sample,
                                     const std::set<analysis::ClusterId>& still) {
  const analysis::Geometry geometry(sample.launch);
  analysis::hang::Snapshot snapshot{.kernel = sample.kernel,
                                    .launch = sample.launch,
                                    .others_are_running = sample.waiting_warps < sample.warps};
  std::map<Dim3, analysis::hang::CtaState> ctas;
  for (const LanesSample& lanes : sample.lanes) {
    analysis::hang::CtaState& cta = ctas[lanes.at.cta];
    cta.cta = lanes.at.cta;
    const bool is_blocked =
        still.contains(geometry.cluster_of(cta.cta)) && is_waiting(sample, lanes);
    const auto unblocked =
        lanes.only_polls ? WarpState::Status::kLooping : WarpState::Status::kProgressing;
    cta.warps.push_back({lanes.at.warp, lanes.at.lanes,
                         is_blocked ? WarpState::Status::kBlocked : unblocked,
                         lanes.blocker.value_or(lanes.observed), lanes.wait});
    if (lanes.mbarrier && lanes.wait && lanes.wait->object)
      cta.mbarriers[static_cast<uint32_t>(*lanes.wait->object)] = *lanes.mbarrier;
  }
  for (auto& entry : ctas) snapshot.ctas.push_back(std::move(entry.second));
  return snapshot;
}

void describe(const Sample& sample, Verdict& verdict) {
  verdict.kernel = sample.launch.unmangled_name;
  verdict.warps = sample.warps;
  std::map<std::pair<Dim3, uint32_t>, const char*> statuses;
  std::map<uint32_t, std::pair<uint32_t, std::set<std::string>>> loops;
  for (const LanesSample& lanes : sample.lanes) {
    const bool loops_here = lanes.only_polls || (lanes.wait && is_loop(*lanes.wait));
    const char* status = loops_here ? "LOOPING" : lanes.wait ? "BARRIER" : "PROGRESSING";
    const auto [found, is_new] = statuses.try_emplace({lanes.at.cta, lanes.at.warp}, status);
    if (!is_new && loops_here) found->second = status;
    if (!loops_here || !lanes.blocker) continue;
    loops[*lanes.blocker].first = lanes.observed;
    loops[*lanes.blocker].second.insert(
        fmt::format("({})/{}", fmt::join(lanes.at.cta, ","), lanes.at.warp));
  }
  for (const auto& entry : statuses) ++verdict.status_counts[entry.second];
  if (statuses.size() < sample.warps) {
    verdict.notes.push_back(
        fmt::format("{} of {} warps are at a wait; counts and findings cover the {} that stand "
                    "for the rest",
                    sample.waiting_warps, sample.warps, statuses.size()));
  }
  const auto top = std::ranges::max_element(
      loops, {}, [](const auto& loop) { return loop.second.second.size(); });
  if (top == loops.end()) return;
  const auto loop =
      find_blocker(analysis::KernelCode(*sample.kernel), *sample.kernel, top->second.first, false);
  if (!loop) return;
  for (uint32_t at = loop->first; at < loop->end; ++at)
    verdict.loop_pcs.push_back(sample.kernel->instructions[at].pc);
  verdict.loop_warps.assign(top->second.second.begin(), top->second.second.end());
}

std::string undecided_reason(const Sample& sample) {
  // Those that wait at a barrier usually wait for the others.
  const auto telling = std::ranges::min_element(sample.lanes, {}, [](const LanesSample& lanes) {
    return !lanes.wait ? 0 : is_loop(*lanes.wait) ? 1 : 2;
  });
  if (telling == sample.lanes.end()) return "no progress was seen";
  const analysis::CodePlace place =
      analysis::place_of(*sample.kernel, telling->blocker.value_or(telling->observed));
  std::string where = fmt::format("pc {:#x}", place.pc);
  for (const analysis::SourceFrame& frame : place.frames)
    where += fmt::format(", {}:{}", frame.file, frame.line);
  const char* why = "is in no wait that warplens knows";
  if (telling->wait) why = "waits, but may give up or be freed by something else";
  if (telling->wait && telling->wait->flag_is_external)
    why = "waits on memory that the host may write";
  return fmt::format("no progress was seen, but no hang is proven: warp {} of CTA ({}) {} ({})",
                     telling->at.warp, fmt::join(telling->at.cta, ","), why, where);
}

void mark_undecided(const Sample& sample, Verdict& verdict) {
  verdict.kind = Kind::kOutOfScope;
  verdict.found.unchecked.push_back({verdict.kernel, undecided_reason(sample)});
}

Verdict judge_launch(const History& history, bool others_may_write) {
  const Sample& last = *history.back();
  auto snapshot = snapshot_of(last, still_clusters(history, kAgreeingSamples));
  snapshot.others_are_running |= others_may_write || still_for(history) < kStallTime;
  analysis::hang::Diagnosis diagnosis = analysis::hang::diagnose(snapshot);
  Verdict verdict;
  describe(last, verdict);
  if (diagnosis.certainty != Certainty::kRunning) {
    verdict.kind = kind_of_hang(verdict);
    verdict.found.findings = std::move(diagnosis.findings);
    if (diagnosis.certainty == Certainty::kStalled) {
      verdict.notes.push_back(
          fmt::format("nothing changed for {} s; a copy, a later kernel or another GPU could still "
                      "set the flag",
                      still_for(history).count() / 1000));
    }
  } else if (makes_progress(history)) {
    verdict.kind = Kind::kNoHang;
    verdict.notes.emplace_back(
        "warps ran on between all samples; a loop that computes for ever would look the same");
  } else {
    mark_undecided(last, verdict);
  }
  return verdict;
}

/// A hang outweighs what is undecided, and that outweighs progress.
void merge(Verdict& all, Verdict one) {
  const auto weight = [](const Verdict& verdict) {
    if (verdict.is_hang()) return 3;
    return verdict.kind == Kind::kOutOfScope ? 2 : verdict.kind == Kind::kNoHang ? 1 : 0;
  };
  if (weight(one) > weight(all)) std::swap(all, one);
  std::ranges::move(one.found.findings, std::back_inserter(all.found.findings));
  std::ranges::move(one.found.unchecked, std::back_inserter(all.found.unchecked));
}

Verdict no_kernel() {
  Verdict verdict;
  verdict.found.unchecked.push_back(
      {"",
       "no kernel is running; if the program is stuck, it is on the host, where gdb or py-spy "
       "can show its stacks"});
  return verdict;
}

}  // namespace

Kind kind_of_hang(const Verdict& verdict) {
  const bool loops = verdict.status_counts.contains("LOOPING");
  if (loops && verdict.status_counts.contains("BARRIER")) return Kind::kMixed;
  return loops ? Kind::kLooping : Kind::kBarrier;
}

Verdict judge(std::span<const Sample> samples, uint64_t last_stop) {
  const auto launches = by_launch(samples);
  // One that began or ended lately, or that moves, could set another's flag.
  const auto is_active = [&](const History& history) {
    const Sample& last = *history.back();
    if (last.stop != last_stop) return samples.back().ran - last.ran < kStallTime;
    return last.waiting_warps < last.warps || still_for(history) < kStallTime;
  };
  const bool any_active =
      std::ranges::any_of(launches, [&](const auto& launch) { return is_active(launch.second); });
  const bool any_ended = std::ranges::any_of(
      launches, [&](const auto& launch) { return launch.second.back()->stop != last_stop; });

  Verdict verdict = samples.empty() ? no_kernel() : Verdict();
  for (const auto& [id, history] : launches) {
    // In a stream of short kernels, the newest has always just begun.
    if (history.back()->stop == last_stop && (history.size() > 1 || !any_ended))
      merge(verdict, judge_launch(history, any_active));
  }
  if (!samples.empty() && verdict.kind == Kind::kNoActiveKernel) {
    verdict.kind = Kind::kNoHang;
    verdict.kernel = samples.back().launch.unmangled_name;
    verdict.warps = samples.back().warps;
    verdict.notes.emplace_back("kernels ended during the examination");
  }
  verdict.samples = last_stop + 1;
  return verdict;
}

bool may_be_left_out(std::span<const Sample> samples, uint64_t last_stop, uint64_t early_stop) {
  return std::ranges::any_of(by_launch(samples), [&](const auto& launch) {
    const uint64_t first = launch.second.front()->stop, last = launch.second.back()->stop;
    const bool was_replaced = first == last && samples.back().stop == last_stop;
    return first <= early_stop && last != last_stop &&
           last_stop - last < kAbsencesOfAnEndedKernel && !was_replaced;
  });
}

Verdict judge_one_look(std::span<const Sample> samples) {
  Verdict all = samples.empty() ? no_kernel() : Verdict();
  for (const Sample& sample : samples) {
    Verdict verdict;
    describe(sample, verdict);
    verdict.found.findings =
        analysis::hang::diagnose(snapshot_of(sample, still_clusters({&sample}, 1))).findings;
    verdict.kind = kind_of_hang(verdict);
    if (verdict.found.findings.empty()) mark_undecided(sample, verdict);
    for (analysis::Finding& finding : verdict.found.findings)
      finding.severity = std::max(finding.severity, analysis::Severity::kWarning);
    merge(all, std::move(verdict));
  }
  all.samples = 1;
  all.notes.emplace_back(
      "one look cannot show that a wait lasts: a copy in flight or a write by the host may end it");
  return all;
}

std::string verdict_text(const Verdict& verdict) {
  constexpr std::array kNames{"barrier", "looping",          "mixed",
                              "no_hang", "no_active_kernel", "out_of_scope"};
  constexpr size_t kLongestCohort = 8;
  std::string text = fmt::format("Verdict: {}\n", kNames.at(static_cast<size_t>(verdict.kind)));
  if (!verdict.kernel.empty()) text += fmt::format("Kernel: {}\n", verdict.kernel);
  text += fmt::format("Samples: {}\nWarps observed: {}\n", verdict.samples, verdict.warps);
  std::vector<std::string> counts;
  counts.reserve(verdict.status_counts.size());
  for (const auto& [status, count] : verdict.status_counts)
    counts.push_back(fmt::format("{}={}", status, count));
  if (!counts.empty()) text += fmt::format("Status counts: {}\n", fmt::join(counts, ", "));
  for (const std::string& note : verdict.notes) text += fmt::format("Note: {}\n", note);
  if (verdict.loop_pcs.empty() || verdict.kind == Kind::kNoHang) return text;
  const size_t warps = verdict.loop_warps.size();
  return text +
         fmt::format(
             "Top loop: period={} warps={}\nLoop cohort: {}{}\nLoop PCs: {:#x}\n",
             verdict.loop_pcs.size(), warps,
             fmt::join(std::span(verdict.loop_warps).first(std::min(warps, kLongestCohort)), " "),
             warps > kLongestCohort ? " ..." : "", fmt::join(verdict.loop_pcs, " "));
}

}  // namespace warplens::debugger
