#include "analysis/race/lane_values.h"

#include <algorithm>
#include <cstring>

#include "trace/race_values.h"

namespace warplens::analysis::race {
namespace {

Lanes lanes_that_read(const Event& event) {
  const sass::Predicate enabled = event.ordering().access.source_enabled;
  if (enabled.is_constant()) return enabled.always() ? event.lanes : 0;
  const std::vector<uint8_t>& regs = event.step->site.regs;
  const auto row = std::ranges::find(regs, trace::kPredicatesValue);
  if (row == regs.end() || event.step->site.mode != trace::Mode::kRace || enabled.uniform) return 0;
  const uint32_t* predicates = event.words + (row - regs.begin()) * trace::kLanes;
  Lanes lanes = 0;
  for_each_lane(event.lanes, [&](uint32_t lane) {
    if (((predicates[lane] >> enabled.index & 1) != 0) != enabled.negated) lanes |= 1U << lane;
  });
  return lanes;
}

/// A copy's data passes through no register, but one source means one value.
std::array<uint32_t, 4> copied(const Place& source) {
  std::array<uint32_t, 4> words{};
  for (uint64_t word = 0; source.memory == Memory::kGlobal && word < words.size(); ++word)
    words[word] = static_cast<uint32_t>((source.address + 4 * word) * 0x9e3779b97f4a7c15 >> 32);
  return words;
}

}  // namespace

Lanes find_sources(const Event& event, const sass::Arch& arch, Places& sources) {
  event.find_places(1, arch, sources);
  const Lanes reading = lanes_that_read(event);
  for_each_lane(event.lanes & ~reading, [&](uint32_t lane) { sources[lane] = {}; });
  return reading;
}

LaneValues::LaneValues(const Event& event, const sass::Arch& arch) : event_(event) {
  const sass::Ordering& ordering = event.ordering();
  if (ordering.role == sass::Role::kCopy) find_sources(event, arch, sources_.emplace());
  is_known_ = sources_ || (ordering.role == sass::Role::kStore && event.step->has_values);
  for (uint32_t word = 0; is_known_ && word < rows_.size(); ++word)
    rows_[word] = event.row(ordering.value + word);
}

std::array<uint32_t, 4> LaneValues::of(uint32_t lane) const {
  if (sources_) return copied((*sources_)[lane]);
  if (event_.ordering().matrices != 0) return matrix_row(lane);
  return {rows_[0][lane], rows_[1][lane], rows_[2][lane], rows_[3][lane]};
}

/// Lane 4r + c holds elements 2c and 2c + 1 of row r.
std::array<uint32_t, 4> LaneValues::matrix_row(uint32_t lane) const {
  const uint32_t* matrix = rows_[lane / 8];
  const uint32_t row = lane % 8;
  std::array<uint32_t, 4> words{};
  for (uint32_t word = 0; word < words.size(); ++word) {
    const auto element = [&](uint32_t column) {
      return matrix[4 * column + row / 2] >> 16 * (row % 2) & 0xffff;
    };
    words[word] = event_.ordering().transposed ? element(2 * word) | element(2 * word + 1) << 16
                                               : matrix[4 * row + word];
  }
  return words;
}

ByteMask LaneValues::gather(const Access& access, Written& written) const {
  ByteMask filled = 0, clashing = 0;
  for_each_lane(access.lanes, [&](uint32_t lane) {
    const std::array<uint32_t, 4> value = of(lane);
    uint8_t* to = &written.bytes[access.offsets[lane]];
    const ByteMask bytes = access.bytes_of(lane);
    if ((filled & bytes) != 0 && std::memcmp(to, value.data(), access.lane_bytes) != 0)
      clashing |= bytes;
    std::memcpy(to, value.data(), access.lane_bytes);
    filled |= bytes;
  });
  return clashing;
}

}  // namespace warplens::analysis::race
