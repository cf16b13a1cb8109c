// What one probe records.
#pragma once

#include <algorithm>
#include <variant>
#include <vector>

#include "rewrite/site_table.h"
#include "rewrite/tensor_map.h"
#include "sass/semantics.h"
#include "trace/record.h"

namespace warplens::rewrite {

/// A register as it was before the instruction overwrote it.
struct Stashed {
  unsigned word = 0;  ///< Index in Capture::stashed.
  bool operator==(const Stashed&) const = default;
};

/// A word of a copy's source, which passes through no register and is read a second time.
struct CopiedWord {
  unsigned word = 0;
  bool operator==(const CopiedWord&) const = default;
};

/// A lane's predicates, one bit each.
struct Predicates {
  bool operator==(const Predicates&) const = default;
};

/// A uniform register is repeated in every lane.
using LaneValue = std::variant<sass::Reg, Stashed, CopiedWord, Predicates, sass::UniformReg>;

/// Among the uniform values, the lanes in which Capture::outcome holds. No register has this
/// number.
inline constexpr sass::UniformReg kOutcomeValue{249};

/// Where `value` is in `values`, after adding it if it is new.
template <typename Value>
Slot slot_of(std::vector<Value>& values, const Value& value) {
  const auto slot = static_cast<Slot>(std::ranges::find(values, value) - values.begin());
  if (slot == values.size()) values.push_back(value);
  return slot;
}

struct Capture {
  uint32_t site = 0;  ///< Index in SiteTable::probes.
  sass::Predicate guard;
  sass::Predicate succeeded;   ///< Must hold as well.
  bool is_occasional = false;  ///< A warp sends such records only about every 70 ms.
  /// The header carries the time in place of the lanes. The probe's own work comes before the clock
  /// is read or after it, so that it stays outside a wait.
  std::optional<trace::Ipoint> clock;
  std::vector<LaneValue> lanes;
  std::vector<Slot> address_rows;         ///< The halves of 64-bit addresses among `lanes`.
  std::vector<sass::UniformReg> uniform;  ///< Also the numbers of trace/race_values.h.
  /// The pair that holds the address of a tensor map, which is read as the instruction sees it.
  std::optional<sass::UniformReg> tensor_map;

  // For a probe that comes after its instruction.
  std::vector<sass::Reg> stashed;
  bool guard_is_stashed = false;

  sass::Predicate outcome;  ///< For kOutcomeValue.

  // For CopiedWord.
  sass::MemoryOperand copy_source;
  sass::Predicate copy_enabled;

  bool needs_stash() const { return guard_is_stashed || !stashed.empty(); }

  uint32_t tensor_map_words() const { return tensor_map ? kTensorMapWords : 0; }

  uint32_t record_bytes() const {
    const size_t words = lanes.size() * trace::kLanes + tensor_map_words() + uniform.size();
    return static_cast<uint32_t>(align_up(sizeof(RecordHeader) + 4 * words, kRecordAlignment));
  }

  /// Tells the host the layout.
  void describe(ProbeSite& probe) const {
    probe.record_bytes = record_bytes();
    probe.lane_values = static_cast<uint32_t>(lanes.size());
    probe.tensor_map_words = tensor_map_words();
    probe.address_rows = address_rows;
  }
};

}  // namespace warplens::rewrite
