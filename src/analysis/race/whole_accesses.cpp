// Checks an access to shared memory as a whole, against the CTA's PatternShadow.
#include <algorithm>

#include "analysis/race/lane_values.h"
#include "analysis/race/rules.h"

namespace warplens::analysis::race {
namespace {

using Slot = PatternShadow::Slot;
using Use = PatternShadow::Use;

Access part_of(const Pattern& pattern, const LineBytes& part, const Actor& actor, Lanes lanes) {
  const PatternKey& key = pattern.key;
  if (key.kind != PatternKey::Kind::kLanes) return {part.bytes, actor, lanes};
  Access access{part.bytes, actor, 0, static_cast<uint8_t>(key.lane_bytes)};
  for_each_lane(key.lanes, [&](uint32_t lane) {
    if (key.words[lane] / kLineBytes != part.line) return;
    access.lanes |= 1U << lane;
    access.offsets[lane] = key.words[lane] % kLineBytes;
  });
  return access;
}

class WholeAccess {
 public:
  WholeAccess(Cluster& cluster, const Event& event, const Actor& actor, uint32_t rank,
              const Pattern& pattern)
      : cluster_(cluster),
        event_(event),
        actor_(actor),
        rank_(rank),
        pattern_(pattern),
        shadow_(cluster.ctas[rank].whole_accesses),
        judge_(cluster, event, actor) {}

  bool check() {
    if (!follows_conflicts()) return false;
    if (actor_.writes && pattern_.lanes_overlap) report_clashes();
    shadow_.add(pattern_, actor_, event_);
    return true;
  }

 private:
  bool follows_conflicts() {
    // The last write of these very bytes took over all that came before it.
    const Slot* own = actor_.writes ? shadow_.find(pattern_.id) : nullptr;
    const uint64_t oldest = std::max<uint64_t>(own != nullptr ? own->latest : 0, 1);
    for (const Pattern::Conflict& conflict : pattern_.conflicts()) {
      const Slot* slot = shadow_.find(conflict.id);
      if (slot == nullptr || slot->latest < oldest) continue;
      for (const Use& use : slot->uses) {
        if (use.order >= oldest &&
            !judge_.settle_whole({use.actor, use.lanes}, pattern_.key.lanes,
                                 conflict.shared_lines) &&
            !follows_in_each_line(*slot->pattern, use)) {
          return false;
        }
      }
    }
    return true;
  }

  bool follows_in_each_line(const Pattern& other, const Use& use) {
    for (const LineBytes& part : pattern_.lines) {
      const ByteMask shared = other.bytes_in(part.line) & part.bytes;
      if (shared == 0) continue;
      const Access later = part_of(pattern_, part, actor_, event_.lanes);
      Access earlier = part_of(other, {shared, part.line}, use.actor, use.lanes);
      if (judge_.settles_in_silence(use.actor) && judge_.settle(place_of(part), earlier, later))
        continue;
      earlier.bytes &= ~overwritten_since(use, part.line);
      if (earlier.bytes != 0 && !judge_.settle(place_of(part), earlier, later)) return false;
    }
    return true;
  }

  /// Right for this access's own bytes.
  ByteMask overwritten_since(const Use& use, uint64_t line) {
    ByteMask bytes = 0;
    for (const Pattern::Conflict& conflict : pattern_.conflicts()) {
      const Slot* slot = shadow_.find(conflict.id);
      if (slot != nullptr && slot->latest > use.order && slot->pattern->key.writes)
        bytes |= slot->pattern->bytes_in(line);
    }
    return bytes;
  }

  void report_clashes() {
    const LaneValues values(event_, cluster_.grid.program.arch);
    if (!values.is_known()) return;
    Written written;
    for (const LineBytes& part : pattern_.lines) {
      const Access access = part_of(pattern_, part, actor_, event_.lanes);
      if (const ByteMask clashing = values.gather(access, written))
        judge_.report_clash(place_of(part), access.lanes, clashing);
    }
  }

  Place place_of(const LineBytes& part) const {
    return {Memory::kShared, rank_, part.line * kLineBytes};
  }

  Cluster& cluster_;
  const Event& event_;
  const Actor& actor_;
  const uint32_t rank_;
  const Pattern& pattern_;
  PatternShadow& shadow_;
  Judge judge_;
};

void spill(const Cluster& cluster, const Slot& slot, const Use& use, LocalShadow& lines) {
  const Pattern& pattern = *slot.pattern;
  const Event event{.step = slot.step, .lanes = use.lanes, .words = slot.words.data()};
  std::optional<LaneValues> values;
  if (use.actor.writes && pattern.key.kind == PatternKey::Kind::kLanes)
    values.emplace(event, cluster.grid.program.arch);
  Written written;
  written.is_known = values && values->is_known();
  for (const LineBytes& part : pattern.lines) {
    const Access access = part_of(pattern, part, use.actor, use.lanes);
    if (written.is_known) values->gather(access, written);
    remember_settled(*lines.find(part.line), access, written);
  }
}

}  // namespace

bool access_whole(Cluster& cluster, const Event& event, const Actor& actor, uint32_t rank,
                  const Pattern* pattern) {
  return pattern != nullptr && scope_of(event.ordering(), actor) != sass::Scope::kGpu &&
         WholeAccess(cluster, event, actor, rank, *pattern).check();
}

void spill_whole_accesses(Cluster& cluster, uint32_t rank) {
  Cta& cta = cluster.ctas[rank];
  std::vector<std::pair<const Slot*, const Use*>> uses;
  for (const Slot& slot : cta.whole_accesses.slots()) {
    for (const Use& use : slot.uses) uses.emplace_back(&slot, &use);
  }
  std::ranges::sort(uses, {}, [](const auto& use) { return use.second->order; });
  for (const auto& [slot, use] : uses) spill(cluster, *slot, *use, cta.shared);
  cta.whole_accesses = {};
  cta.whole_accesses.has_spilled = true;
}

}  // namespace warplens::analysis::race
