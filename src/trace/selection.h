// Which instructions and CTAs of a kernel get records, and when they are taken.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <set>
#include <vector>

#include "trace/modes.h"

namespace warplens::trace {

/// Whether a record is taken before or after its instruction.
enum class Ipoint : uint8_t { kBefore, kAfter };

enum class Category : uint8_t { kMma, kTma, kSync };

/// CTAs by linear id, x + grid_x * (y + grid_y * z). Both ends are included.
struct CtaRange {
  uint32_t first = 0;
  uint32_t last = 0;
  bool operator==(const CtaRange&) const = default;
};

/// Each range adds a test to every probe.
inline constexpr size_t kMaxCtaRanges = 32;

struct Selection {
  /// A half-open window of `opcode_id`, for every mode.
  uint32_t first_instruction = 0;
  uint32_t end_instruction = std::numeric_limits<uint32_t>::max();
  /// Narrows opcode_only, reg_trace and tma_trace. Empty for every instruction.
  std::set<Category> categories;
  std::map<Mode, Ipoint> ipoints;  ///< Only those that the user set.
  std::vector<CtaRange> ctas;      ///< Empty for every CTA.
  /// Mode `race` leaves out the global accesses that order nothing.
  bool shared_memory_only = false;
  /// Mode `race` checks only so many clusters at each end of the grid. 0 for all.
  uint32_t end_clusters = 0;

  /// The clusters from `end_clusters` on that are not checked.
  uint64_t clusters_left_out(uint64_t clusters) const {
    const uint64_t checked = uint64_t{2} * end_clusters;
    return checked == 0 || clusters <= checked ? 0 : clusters - checked;
  }

  bool has_instruction(uint32_t opcode_id) const {
    return opcode_id >= first_instruction && opcode_id < end_instruction;
  }

  Ipoint ipoint(Mode mode) const {
    if (const auto found = ipoints.find(mode); found != ipoints.end()) return found->second;
    return mode == Mode::kMemValueTrace ? Ipoint::kAfter : Ipoint::kBefore;
  }

  bool operator==(const Selection&) const = default;
};

}  // namespace warplens::trace
