#include "cli/deadlock_trace.h"

#include <algorithm>

#include "analysis/geometry.h"
#include "analysis/hang/endings.h"
#include "analysis/hang/polls.h"
#include "analysis/hang/sampled.h"
#include "analysis/race/checker.h"

namespace warplens::cli {
namespace {

namespace hang = analysis::hang;
using hang::LiveWarp;
using hang::Snapshot;
using hang::WarpState;
using trace::Mode;

constexpr uint64_t kPatienceNs = 500'000'000;
constexpr uint32_t kMostInstructions = 1 << 20;

bool polls(const WarpState& warp) {
  return warp.wait && (warp.wait->kind == hang::Wait::Kind::kMbarrier ||
                       warp.wait->kind == hang::Wait::Kind::kFlag);
}

class Replay {
 public:
  explicit Replay(const trace::TraceHeader& header)
      : kernel_(std::make_shared<trace::KernelInfo>(*header.kernel)),
        geometry_(header.launch),
        checker_(header.kernel, header.launch, {.only_waits = true}),
        loops_(kernel_),
        polls_(header.kernel) {}

  void add(std::span<const trace::Site> sites, const trace::RecordBatch& batch) {
    for (; known_sites_ < sites.size(); ++known_sites_) learn_text(sites[known_sites_]);
    checker_.add(sites, batch);
    std::span<const uint32_t> words = batch.words();
    for (const trace::RecordHead& head : batch.heads()) {
      const trace::Site& site = sites[head.site];
      const std::span payload = words.first(site.payload_words());
      words = words.subspan(payload.size());
      last_ns_ = std::max(last_ns_, head.timestamp);
      ++records_;
      if (site.mode != Mode::kRegTrace && site.mode != Mode::kOpcodeOnly) continue;
      has_instructions_ = true;
      loops_.add(site, head, payload);
      polls_.add(site, head, payload);
    }
  }

  TraceEnd end(const trace::Outcome& outcome) {
    TraceEnd end{kernel_, {}, loops_.live(), loops_.finished().size(), records_};
    Snapshot snapshot = checker_.look(last_ns_, kPatienceNs).snapshot;
    if (!has_instructions_) count_warps(snapshot, end);
    const auto& grid = snapshot.launch.grid;
    const uint64_t warps = uint64_t{grid[0]} * grid[1] * grid[2] * geometry_.warps();
    // Another tool's trace does not say how it ended.
    end.is_whole = outcome.state == trace::Outcome::State::kComplete ||
                   (outcome.state == trace::Outcome::State::kUnknown && end.live.empty() &&
                    end.exited > 0 && end.exited >= warps);
    // A CTA with no records would pass for one that has exited.
    if (end.is_whole || !geometry_.is_possible() || !kernel_->selection.ctas.empty()) return end;

    const bool has_race_records = kernel_->modes.has(Mode::kRace);
    if (has_race_records) end.diagnosis = diagnose(std::move(snapshot));
    if (end.diagnosis.certainty != hang::Certainty::kRunning) return end;
    const bool was_watched = outcome.reason.starts_with(hang::kEndedAsHung) ||
                             outcome.reason.starts_with(hang::kEndedByTimeout);
    snapshot = barriers_alone(was_watched);
    if (!has_race_records) add_polls(end.live, was_watched, snapshot);
    end.diagnosis = diagnose(std::move(snapshot));
    return end;
  }

 private:
  hang::Diagnosis diagnose(Snapshot snapshot) const {
    hang::allow_for_sampling(kernel_->selection, snapshot.launch, snapshot);
    return hang::diagnose(snapshot);
  }

  void learn_text(const trace::Site& site) {
    const auto text = std::ranges::find(site.overrides, "sass", &trace::KeyOverride::key);
    if (text == site.overrides.end() || text->json.size() < 2) return;
    if (site.opcode_id >= kMostInstructions) return;
    std::vector<trace::InstructionInfo>& all = kernel_->instructions;
    all.resize(std::max<size_t>(all.size(), site.opcode_id + 1));
    if (!all[site.opcode_id].sass.empty()) return;
    all[site.opcode_id] = {site.pc, text->json.substr(1, text->json.size() - 2)};
  }

  /// A barrier blocks in silence, so the trace ends as its last warp arrives. No time has to pass
  /// to show that it cannot complete.
  Snapshot barriers_alone(bool was_watched) {
    Snapshot snapshot = checker_.look(last_ns_, 0).snapshot;
    for (hang::CtaState& cta : snapshot.ctas) {
      for (WarpState& warp : cta.warps) {
        // At a chance cut, the rest of a warp may just be on its way.
        const bool awaits_lanes = warp.wait && warp.wait->kind == hang::Wait::Kind::kWarpSync;
        if (polls(warp) || (awaits_lanes && !was_watched))
          warp.status = WarpState::Status::kUnknown;
      }
    }
    return snapshot;
  }

  /// A healthy wait spins too. It counts if it outlasted all other work, or if the watchdog saw it
  /// last, since the trace then leaves the later rounds out.
  void add_polls(const std::vector<LiveWarp>& live, bool was_watched, Snapshot& snapshot) const {
    std::map<std::array<uint32_t, 3>, hang::CtaState*> ctas;
    for (hang::CtaState& cta : snapshot.ctas) ctas[cta.cta] = &cta;
    for (const LiveWarp& warp : live) {
      const auto index = static_cast<uint32_t>(warp.last.warp % geometry_.warps());
      const bool has_lasted = warp.last.timestamp >= warp.news_ns + kPatienceNs;
      if (!was_watched && !has_lasted) continue;
      std::optional<WarpState> blocked = polls_.blocked_state(warp, index);
      // A GPU that is shared gives a loop few rounds, and a warp's halves take turns in any order.
      if (!blocked && was_watched && (has_lasted || warp.spins))
        blocked = polls_.retried_state(warp, index);
      const auto cta = ctas.find(warp.last.cta);
      if (!blocked || cta == ctas.end()) continue;
      std::erase_if(cta->second->warps, [&](const WarpState& old) { return old.warp == index; });
      cta->second->warps.push_back(*blocked);
    }
  }

  /// For traces with only race records.
  void count_warps(const Snapshot& snapshot, TraceEnd& end) const {
    for (const hang::CtaState& cta : snapshot.ctas) {
      std::map<uint32_t, hang::Activity> activities;
      for (const WarpState& warp : cta.warps) {
        activities.try_emplace(warp.warp, polls(warp) ? hang::Activity::kLooping
                                          : warp.wait ? hang::Activity::kBarrier
                                                      : hang::Activity::kProgressing);
      }
      for (const auto& [warp, activity] : activities) end.live.push_back({.activity = activity});
    }
    const uint64_t ctas = snapshot.ctas.size() + snapshot.finished_ctas.value_or(0);
    end.exited = ctas * geometry_.warps() - end.live.size();
  }

  const std::shared_ptr<trace::KernelInfo> kernel_;
  const analysis::Geometry geometry_;
  analysis::race::Checker checker_;
  hang::LoopTracker loops_;
  hang::Polls polls_;
  size_t known_sites_ = 0;
  uint64_t last_ns_ = 0;
  uint64_t records_ = 0;
  bool has_instructions_ = false;
};

}  // namespace

Status for_each_batch(trace::TraceReader& reader, const BatchVisitor& visit) {
  trace::RecordBatch batch;
  for (bool more = true; more;) {
    WL_ASSIGN(more, reader.next(batch));
    if (!batch.heads().empty()) visit(batch);
  }
  return {};
}

Result<TraceEnd> read_to_end(trace::TraceReader& reader, const BatchVisitor& also) {
  Replay replay(reader.header());
  WL_TRY(for_each_batch(reader, [&](const trace::RecordBatch& batch) {
    replay.add(reader.sites(), batch);
    also(batch);
  }));
  return replay.end(reader.outcome());
}

}  // namespace warplens::cli
