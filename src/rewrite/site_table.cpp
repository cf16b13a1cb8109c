#include "rewrite/site_table.h"

#include <algorithm>
#include <cstring>

#include "rewrite/tensor_map.h"
#include "support/vectorised.h"

namespace warplens::rewrite {
namespace {

using trace::kLanes;

constexpr uint32_t kAllLanes = 0xffffffff;
constexpr std::array<uint32_t, kLanes> kZeros{};
constexpr auto kOnes = [] {
  std::array<uint32_t, kLanes> ones{};
  ones.fill(1);
  return ones;
}();

class Payload {
 public:
  Payload(const uint32_t* words, const ProbeSite& probe) : words_(words), probe_(probe) {}

  const uint32_t* lanes(Slot slot) const {
    if (slot == kOneSlot) return kOnes.data();
    return slot == kZeroSlot ? kZeros.data() : words_ + size_t{slot} * kLanes;
  }
  uint32_t uniform(Slot slot) const {
    return slot == kZeroSlot ? 0 : after_lanes()[probe_.tensor_map_words + slot];
  }
  TensorMapWords tensor_map() const { return TensorMapWords(after_lanes(), kTensorMapWords); }

 private:
  const uint32_t* after_lanes() const { return words_ + size_t{probe_.lane_values} * kLanes; }

  const uint32_t* words_;
  const ProbeSite& probe_;
};

/// Writes the payload that a short record stands for.
void lengthen(const ProbeSite& probe, const uint32_t* words, uint32_t* __restrict out) {
  uint64_t left_out = 0;
  for (uint32_t lane = 0; const Slot row : probe.address_rows) {
    const uint32_t stride = words[lane + 1] - words[lane];
    const uint32_t base = words[lane] - lane * stride;
    uint32_t* const lanes = out + size_t{row} * kLanes;
    for (uint32_t i = 0; i < kLanes; ++i) lanes[i] = base + i * stride;
    left_out |= uint64_t{1} << row;
    lane += 2;
  }
  words += 2 * probe.address_rows.size();
  for (uint32_t row = 0; row < probe.lane_values; ++row, out += kLanes) {
    if ((left_out >> row & 1) != 0) continue;
    std::memcpy(out, words, sizeof kZeros);
    words += kLanes;
  }
  const size_t rest = probe.record_bytes - sizeof(RecordHeader) - probe.lane_values * sizeof kZeros;
  if (rest > 0) std::memcpy(out, words, rest);
}

uint32_t warps_per_cta(const LaunchShape& shape) {
  return (shape.block[0] * shape.block[1] * shape.block[2] + kLanes - 1) / kLanes;
}

uint32_t* write_lanes(const Payload& payload, const std::vector<Slot>& slots, uint32_t* out) {
  for (const Slot slot : slots) {
    std::memcpy(out, payload.lanes(slot), sizeof kZeros);  // Inlined, unlike copy_n's memmove.
    out += kLanes;
  }
  return out;
}

uint32_t* write_addresses(const Payload& payload, const AddressRecipe& recipe,
                          uint32_t* __restrict out) {
  const uint32_t* low = payload.lanes(recipe.low);
  const uint32_t* high = payload.lanes(recipe.high);
  const uint64_t shared_part =
      (uint64_t{payload.uniform(recipe.uniform_high)} << 32 | payload.uniform(recipe.uniform_low)) +
      int64_t{recipe.offset};
  const uint64_t kept = (recipe.wide ? ~uint64_t{0} : kAllLanes) & ~uint64_t{recipe.fill_mask};
  if (recipe.scale == 1) {
    // By halves, which vectors do far faster than a product of 64 bits.
    const auto added_low = static_cast<uint32_t>(shared_part);
    const auto added_high = static_cast<uint32_t>(shared_part >> 32);
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      const uint32_t sum = low[lane] + added_low;
      const uint32_t carry = sum < added_low ? 1 : 0;
      out[lane] = sum & static_cast<uint32_t>(kept);
      out[kLanes + lane] = (high[lane] + added_high + carry) & static_cast<uint32_t>(kept >> 32);
    }
  } else {
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      const uint64_t base = uint64_t{high[lane]} << 32 | low[lane];
      const uint64_t address = (base * recipe.scale + shared_part) & kept;
      out[lane] = static_cast<uint32_t>(address);
      out[kLanes + lane] = static_cast<uint32_t>(address >> 32);
    }
  }
  return out + size_t{2} * kLanes;
}

/// Clears what is in a register but not in memory: the rest of a narrow value, a copy's fill.
void trim_values(const Payload& payload, const RecordRecipe& recipe, const trace::Site& site,
                 uint32_t* values) {
  const uint32_t fill_mask = recipe.value_source.fill_mask;
  if (site.access_size >= 4 && fill_mask == 0) return;
  const uint32_t* source = payload.lanes(recipe.value_source.low);
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    const uint32_t bytes = site.access_size - (source[lane] & fill_mask);
    for (uint32_t word = bytes / 4; word < site.value_words(); ++word) {
      values[word * kLanes + lane] &= word == bytes / 4 ? (1U << bytes % 4 * 8) - 1 : 0;
    }
  }
}

trace::TmaTransfer decode_transfer(const Payload& payload, const TmaRecipe& recipe) {
  trace::TmaTransfer transfer = recipe.fixed;
  transfer.source.data_address = payload.uniform(recipe.shared_source);
  transfer.destination.data_address = payload.uniform(recipe.shared_destination);
  transfer.destination.mbarrier_address = payload.uniform(recipe.mbarrier);
  transfer.multicast_cta_mask = payload.uniform(recipe.multicast) >> 16;
  for (size_t i = 0; i < recipe.coordinates.size(); ++i) {
    transfer.coordinates.at(i) = static_cast<int32_t>(payload.uniform(recipe.coordinates[i]));
  }
  if (transfer.kind != trace::TmaKind::kBulk) {
    apply_tensor_map(payload.tensor_map(), transfer);
    return transfer;
  }
  const uint32_t units = payload.uniform(recipe.size) & (transfer.is_multicast != 0 ? 0xffff : ~0U);
  transfer.element_count = transfer.byte_count = 16 * units;
  transfer.element_bytes = 1;
  transfer.address = recipe.global_low == kZeroSlot
                         ? transfer.source.data_address
                         : uint64_t{payload.uniform(recipe.global_high)} << 32 |
                               payload.uniform(recipe.global_low);
  return transfer;
}

void clear_inactive_lanes(uint32_t active_mask, uint32_t* rows, const uint32_t* end) {
  if (active_mask == kAllLanes) return;
  for (; rows != end; rows += kLanes) {
    for (uint32_t lane = 0; lane < kLanes; ++lane) rows[lane] *= active_mask >> lane & 1;
  }
}

}  // namespace

bool is_plausible(const SiteTable& table, const LaunchShape& shape, const RecordHeader& header) {
  const uint64_t ctas = uint64_t{shape.grid[0]} * shape.grid[1] * shape.grid[2];
  if (header.site() >= table.probes.size()) return false;
  const ProbeSite& probe = table.probes[header.site()];
  const bool is_short = header.active_mask == kAllLanes && header.bytes() == probe.short_bytes();
  return (is_short || header.bytes() == probe.record_bytes) &&
         (header.active_mask != 0 || probe.has_clock) && header.cta < ctas &&
         header.warp_in_cta() < warps_per_cta(shape);
}

WL_VECTORISED void decode_record(const SiteTable& table, const LaunchShape& shape,
                                 const RecordHeader& header, const uint32_t* words,
                                 uint64_t timestamp, trace::RecordBatch& batch) {
  const ProbeSite& probe = table.probes[header.site()];
  std::array<uint32_t, kMaxRecordBytes / 4> lengthened;
  if (header.bytes() != probe.record_bytes) {
    lengthen(probe, words, lengthened.data());
    words = lengthened.data();
  }
  const Payload payload(words, probe);
  const uint32_t row = header.cta / shape.grid[0];
  trace::RecordHead head{
      .active_mask = probe.has_clock ? kAllLanes : header.active_mask,
      .cta = {header.cta % shape.grid[0], row % shape.grid[1], row / shape.grid[1]},
      .warp = uint64_t{header.cta} * warps_per_cta(shape) + header.warp_in_cta(),
      .timestamp = probe.has_clock ? header.active_mask : timestamp,
  };
  for (const RecordRecipe& recipe : probe.records) {
    const trace::Site& site = table.kernel->sites[recipe.site];
    head.site = recipe.site;
    uint32_t* const start = batch.add(head, site.payload_words()).data();
    if (recipe.tma) {
      trace::TmaTransfer transfer = decode_transfer(payload, *recipe.tma);
      if (transfer.kind == trace::TmaKind::kIm2col && table.kernel->modes.has(trace::Mode::kRace))
        add_im2col_layout(payload.tensor_map(), transfer);
      std::memcpy(start, &transfer, sizeof transfer);
      continue;
    }
    const bool has_addresses = site.space != trace::MemorySpace::kNone;
    uint32_t* const values =
        has_addresses ? write_addresses(payload, recipe.address, start) : start;
    uint32_t* end = write_lanes(payload, recipe.lanes, values);
    if (recipe.outcome != kZeroSlot) {
      const uint32_t lanes = payload.uniform(recipe.outcome);
      for (uint32_t lane = 0; lane < kLanes; ++lane) values[lane] = lanes >> lane & 1;
    }
    if (site.mode == trace::Mode::kMemValueTrace) trim_values(payload, recipe, site, values);
    clear_inactive_lanes(header.active_mask, start, end);
    for (const Slot slot : recipe.uniform) *end++ = payload.uniform(slot);
  }
}

bool has_only_failed_waits(const SiteTable& table, const trace::RecordBatch& batch) {
  std::span<const uint32_t> words = batch.words();
  return std::ranges::all_of(batch.heads(), [&](const trace::RecordHead& head) {
    if (!std::ranges::binary_search(table.wait_sites, head.site)) return false;
    const auto results = words.subspan(size_t{2} * kLanes, kLanes);  // After the addresses.
    words = words.subspan(table.kernel->sites[head.site].payload_words());
    return std::ranges::count(results, 0U) == kLanes;
  });
}

}  // namespace warplens::rewrite
