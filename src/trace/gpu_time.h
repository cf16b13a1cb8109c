// The records of `-a timeline`. They are opcode_only records whose `timestamp` is the low 32 bits
// of the GPU's clock, in nanoseconds. It travels in place of the lanes, so they have no
// `active_mask`.
#pragma once

#include <algorithm>
#include <optional>

#include "trace/record.h"

namespace warplens::trace {

inline KeyOverride gpu_time_key(Ipoint moment) {
  return {"gpu_time", moment == Ipoint::kBefore ? "\"before\"" : "\"after\""};
}

inline void mark_gpu_time(Site& site) {
  site.overrides = {{"active_mask", ""}, gpu_time_key(site.ipoint)};
}

/// When the clock was read; nothing for a site whose records have the host's time.
inline std::optional<Ipoint> gpu_time_moment(const Site& site) {
  for (const Ipoint moment : {Ipoint::kBefore, Ipoint::kAfter}) {
    if (std::ranges::count(site.overrides, gpu_time_key(moment)) > 0) return moment;
  }
  return std::nullopt;
}

}  // namespace warplens::trace
