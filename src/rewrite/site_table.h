// Turns what a probe wrote into trace records. Probes only copy registers; addresses are worked
// out here, which keeps the code on the GPU short and the same for every mode.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "rewrite/channel.h"
#include "trace/record.h"

namespace warplens::rewrite {

/// The position of a captured value among a probe's per-lane values, or among its uniform ones.
using Slot = uint16_t;

/// Stands for RZ, URZ and absent parts, which are not captured.
inline constexpr Slot kZeroSlot = 0xffff;
/// Stands for the value of an increment.
inline constexpr Slot kOneSlot = 0xfffe;

/// address = (high:low) * scale + (uniform_high:uniform_low) + offset
struct AddressRecipe {
  Slot low = kZeroSlot;
  Slot high = kZeroSlot;
  Slot uniform_low = kZeroSlot;
  Slot uniform_high = kZeroSlot;
  uint32_t scale = 1;
  int32_t offset = 0;
  bool wide = false;  ///< Otherwise the sum wraps at 32 bits.
  /// A zero-filling copy counts the bytes that it leaves out in these low bits of its source.
  uint32_t fill_mask = 0;
};

/// Every slot is a uniform value's.
struct TmaRecipe {
  trace::TmaTransfer fixed;  ///< What the instruction's form alone says.
  Slot shared_source = kZeroSlot;
  Slot shared_destination = kZeroSlot;
  Slot mbarrier = kZeroSlot;
  Slot global_low = kZeroSlot;
  Slot global_high = kZeroSlot;
  Slot size = kZeroSlot;
  Slot multicast = kZeroSlot;
  std::vector<Slot> coordinates;
};

/// How to make one trace record from a probe's payload.
struct RecordRecipe {
  uint32_t site = 0;          ///< Index in KernelInfo::sites.
  std::vector<Slot> lanes;    ///< Registers or data words, in the record's order.
  std::vector<Slot> uniform;  ///< Uniform registers.
  Slot outcome = kZeroSlot;   ///< A uniform value with a bit for each lane, as the first data word.
  AddressRecipe address;
  AddressRecipe value_source;  ///< Of a copy, whose fill bits say how much of `lanes` counts.
  std::shared_ptr<const TmaRecipe> tma;
};

/// The size of a record that sends two lanes of each of so many rows.
constexpr uint32_t shortened(uint32_t bytes, size_t rows) {
  return bytes - static_cast<uint32_t>(4 * (trace::kLanes - 2) * rows) / kRecordAlignment *
                     kRecordAlignment;
}

/// One probe. It serves every mode that looks at its instruction at that moment.
struct ProbeSite {
  uint32_t record_bytes = 0;  ///< Header included.
  uint32_t lane_values = 0;
  uint32_t tensor_map_words = 0;
  std::vector<RecordRecipe> records;
  bool has_clock = false;          ///< In place of the active mask.
  std::vector<Slot> address_rows;  ///< Those that a short record leaves out.

  uint32_t short_bytes() const { return shortened(record_bytes, address_rows.size()); }
};

struct AppliedDelays;

struct SiteTable {
  std::shared_ptr<const trace::KernelInfo> kernel;
  std::vector<ProbeSite> probes;                     ///< Indexed by RecordHeader::site().
  std::shared_ptr<const AppliedDelays> delays = {};  ///< Null in a run without delays.
  std::vector<uint32_t> wait_sites =
      {};  ///< Sorted. Their value is whether an mbarrier wait ended.
};

struct LaunchShape {
  std::array<uint32_t, 3> grid{};
  std::array<uint32_t, 3> block{};
  std::array<uint32_t, 3> cluster{1, 1, 1};
};

/// Whether a probe of this table can have written `header` in a launch of this shape.
bool is_plausible(const SiteTable& table, const LaunchShape& shape, const RecordHeader& header);

/// Appends the trace records of one plausible ring record, whose payload is `words`, to `batch`.
void decode_record(const SiteTable& table, const LaunchShape& shape, const RecordHeader& header,
                   const uint32_t* words, uint64_t timestamp, trace::RecordBatch& batch);

/// A warp that is stuck at an mbarrier sends these for ever.
bool has_only_failed_waits(const SiteTable& table, const trace::RecordBatch& batch);

}  // namespace warplens::rewrite
