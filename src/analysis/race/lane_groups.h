// Splits an event whose lanes name different objects.
#pragma once

#include "analysis/race/program.h"

namespace warplens::analysis::race {

/// Calls visit(part, key) once for each of the active lanes' keys, with the lanes that have it.
template <typename Key, typename Visit>
void for_each_group(const Event& event, const Key* key_of_lane, Visit visit) {
  for (Lanes left = event.lanes; left != 0;) {
    const Key& key = key_of_lane[std::countr_zero(left)];
    Event part = event;
    part.lanes = 0;
    for_each_lane(left,
                  [&](uint32_t lane) { part.lanes |= key_of_lane[lane] == key ? 1U << lane : 0; });
    left &= ~part.lanes;
    visit(part, key);
  }
}

}  // namespace warplens::analysis::race
