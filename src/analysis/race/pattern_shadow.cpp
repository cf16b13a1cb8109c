#include "analysis/race/pattern_shadow.h"

#include <algorithm>

namespace warplens::analysis::race {

PatternShadow::Slot& PatternShadow::slot_of(const Pattern& pattern) {
  static_assert(PatternCatalog::kMostPatterns <= UINT16_MAX);
  constexpr size_t kFewestSlots = 32;
  if (Slot* slot = find(pattern.id)) return *slot;
  if (pattern.id >= places_.size()) places_.resize(pattern.id + kFewestSlots);
  slots_.reserve(kFewestSlots);
  slots_.push_back({&pattern});
  places_[pattern.id] = static_cast<uint16_t>(slots_.size());
  return slots_.back();
}

void PatternShadow::add(const Pattern& pattern, const Actor& actor, const Event& event) {
  Slot& slot = slot_of(pattern);
  const bool is_by_lane = pattern.key.kind == PatternKey::Kind::kLanes;
  const Use use{actor, is_by_lane ? pattern.key.lanes : event.lanes, ++uses_};
  if (actor.writes) {
    for (const Pattern::Conflict& conflict : pattern.conflicts()) {
      if (Slot* other = conflict.is_covered ? find(conflict.id) : nullptr) other->clear();
    }
    slot.clear();
    slot.step = event.step;
    if (is_by_lane) slot.words.assign(event.words, event.words + event.step->payload_words);
  }
  slot.latest = use.order;
  const uint64_t agent_bit = uint64_t{1} << actor.agent % 64;
  if ((slot.agents & agent_bit) != 0) {
    const auto earlier = std::ranges::find_if(slot.uses, [&](const Use& other) {
      return other.actor.agent == actor.agent && other.actor.opcode_id == actor.opcode_id &&
             other.lanes == use.lanes;
    });
    if (earlier != slot.uses.end()) {
      *earlier = use;
      return;
    }
  }
  slot.agents |= agent_bit;
  slot.uses.push_back(use);
}

}  // namespace warplens::analysis::race
