// One broken rule of the model, before it is put into words.
#pragma once

#include <optional>

#include "analysis/geometry.h"
#include "analysis/race/program.h"
#include "analysis/race/shadow.h"

namespace warplens::analysis::race {

enum class Cause : uint8_t {
  kUnordered,
  kSameValue,
  kOtherWarpsWait,
  kNarrowAtomic,
  kNarrowFence,
  kNoRelease,
  kNoAcquire,
  kNoProxyFence,
  kBeforeStart,
  kAfterExit,
  kInFlightAtExit,
  kUninitialised,
  kUnorderedInit,
  kRetiredInUse,
  kTooManyArrivals,
  kEarlyArrival,
  kWrongByteCount,
  kTensorMemoryFreed,
};

struct Participant {
  Actor actor;
  Lanes lanes = 0;
};

struct Violation {
  Cause cause = Cause::kUnordered;
  Severity severity = Severity::kError;
  std::optional<Participant> first;
  Participant second;
  Place place;
  uint32_t bytes = 0;
  /// Another lane of the first side's warp did signal the second side.
  bool signalled_by_other_lane = false;
  std::optional<uint32_t> last_ordered_by;  ///< An opcode_id.
  std::optional<TensorMemoryLifetime> tensor_memory;
};

/// Leaves the kernel's name and the launch id to the caller.
Finding describe(const Violation& violation, const trace::KernelInfo& kernel,
                 const Program& program, const Geometry& geometry);

/// What should order the two sides, in a few words. Empty if order is not what they lack.
std::string missing_link(const Violation& violation, const Program& program);

}  // namespace warplens::analysis::race
