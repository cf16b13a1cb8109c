#include "analysis/race/cluster.h"

#include <fmt/format.h>

namespace warplens::analysis::race {

std::optional<uint32_t> History::find(Time time) const {
  if (time == 0) return std::nullopt;
  for (const auto& [when, opcode_id] : entries_) {
    if (when == time) return opcode_id;
  }
  return warp_sync_.first == time ? std::optional(warp_sync_.second) : std::nullopt;
}

Cluster::Cluster(Grid& launch, ClusterId number)
    : grid(launch), id(number), ctas(launch.geometry.ranks()), live_ctas(launch.geometry.ranks()) {
  const uint32_t warps = grid.geometry.warps();
  histories_.reserve(ctas.size() * (warps + 1));
  for (Cta& cta : ctas) {
    cta.started = add_agent();
    cta.whole_accesses.has_spilled = !grid.patterns;
    cta.live_warps = warps;
    cta.gatherings.resize(warps);
    cta.activities.resize(warps);
    cta.warps.reserve(warps);
    for (uint32_t i = 0; i < warps; ++i) {
      Warp& warp = cta.warps.emplace_back(add_agent(), grid.geometry.lanes_of(i));
      if (ctas.size() == 1) continue;
      warp.update(kAllLanes, [&](Knowledge& knows) {
        knows.raise(View::kVisible, {cta.started, kAllLanes, 1});
      });
    }
  }
  cluster_barrier_missing = live_ctas * warps;
}

Cluster::~Cluster() {
  for (const auto& [key, tally] : tallies_) *tally.total += tally.count;
  grid.budget.spend(unbilled_bytes);
}

Agent Cluster::add_agent() {
  histories_.emplace_back();
  return static_cast<Agent>(histories_.size() - 1);
}

Actor Cluster::actor_of(const Event& event) {
  const Warp& warp = warp_of(event);
  return {.cluster = id,
          .agent = warp.agent(),
          .time = warp.now(),
          .opcode_id = event.opcode_id(),
          .rank = static_cast<uint8_t>(event.rank),
          .warp = static_cast<uint8_t>(event.warp),
          .moment = moment};
}

void Cluster::mark(Warp& warp, uint32_t opcode_id, Lanes lanes, Mark what) {
  if (!grid.checks_races) return;
  what.moment = moment++;
  what.opcode_id = opcode_id;
  what.lanes = lanes;
  warp.trail.add(what);
}

void Cluster::release(const Event& event, Lanes lanes, Knowledge& message) {
  Warp& warp = warp_of(event);
  history(warp.agent()).add(warp.now(), event.opcode_id());
  warp.release(lanes, message);
}

void Cluster::release_across_ctas(const Event& event, Lanes lanes, Knowledge& message) {
  scratch.clear();
  release(event, lanes, scratch);
  send_across_ctas(scratch, message);
}

bool Cluster::count_again(const Ledger::Key& key, uint64_t times) {
  const auto known = tallies_.find(key);
  if (known != tallies_.end()) known->second.count += times;
  return known != tallies_.end();
}

void Cluster::report(const Violation& violation) {
  if (!grid.checks_races) return;
  const Ledger::Key key = Ledger::key_of(violation);
  if (count_again(key, 1)) return;
  if (tallies_.size() < Ledger::kMostFindings) {
    tallies_[key] = {&grid.ledger.enter(violation, *this), 1};
  } else {
    ++grid.ledger.enter(violation, *this);
  }
}

void Cluster::note_unchecked(const Event& event, std::string_view why) {
  if (!unchecked_instructions_.insert(event.opcode_id()).second) return;
  const std::string& text = grid.kernel.instructions[event.opcode_id()].sass;
  grid.ledger.note_unchecked(
      fmt::format("{} {}", sass::parse_instruction(text, grid.program.arch).name, why));
}

}  // namespace warplens::analysis::race
