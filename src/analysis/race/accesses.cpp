// Cuts accesses into lines, with the values that they write.
#include <cstring>

#include "analysis/race/conflicts.h"
#include "analysis/race/rules.h"

namespace warplens::analysis::race {
namespace {

using sass::Role;
using trace::kLanes;

constexpr uint32_t kMatrixRowBytes = 16;

/// What each lane writes.
class LaneValues {
 public:
  LaneValues(const Event& event, const Places* sources) : event_(event), sources_(sources) {
    const sass::Ordering& ordering = event.ordering();
    is_known_ = sources != nullptr || (ordering.role == Role::kStore && event.step->has_values);
    for (uint32_t word = 0; is_known_ && word < rows_.size(); ++word)
      rows_[word] = event.row(ordering.value + word);
  }

  bool is_known() const { return is_known_; }

  std::array<uint32_t, 4> of(uint32_t lane) const {
    if (sources_ != nullptr) return copied((*sources_)[lane]);
    if (event_.ordering().matrices != 0) return matrix_row(lane);
    return {rows_[0][lane], rows_[1][lane], rows_[2][lane], rows_[3][lane]};
  }

 private:
  /// A copy's data passes through no register, but one source means one value.
  static std::array<uint32_t, 4> copied(const Place& source) {
    std::array<uint32_t, 4> words{};
    for (uint64_t word = 0; source.memory == Memory::kGlobal && word < words.size(); ++word)
      words[word] = static_cast<uint32_t>((source.address + 4 * word) * 0x9e3779b97f4a7c15 >> 32);
    return words;
  }

  /// Lane 4r + c holds elements 2c and 2c + 1 of row r.
  std::array<uint32_t, 4> matrix_row(uint32_t lane) const {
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

  const Event& event_;
  const Places* sources_;
  bool is_known_;
  std::array<const uint32_t*, 4> rows_{};
};

/// Returns the bytes that two of the lanes give different values.
ByteMask gather_values(const Access& access, const LaneValues& values, Written& written) {
  ByteMask filled = 0, clashing = 0;
  for_each_lane(access.lanes, [&](uint32_t lane) {
    const std::array<uint32_t, 4> value = values.of(lane);
    uint8_t* to = &written.bytes[access.offsets[lane]];
    const ByteMask bytes = access.bytes_of(lane);
    if ((filled & bytes) != 0 && std::memcmp(to, value.data(), access.lane_bytes) != 0)
      clashing |= bytes;
    std::memcpy(to, value.data(), access.lane_bytes);
    filled |= bytes;
  });
  return clashing;
}

bool is_one_word(const Event& event, const Places& places) {
  bool is_one =
      event.ordering().access.bytes <= 8 && event.ordering().access.space == sass::Space::kShared;
  for_each_lane(event.lanes, [&](uint32_t lane) {
    is_one = is_one && places[lane] == places[event.first_lane()];
  });
  return is_one;
}

Place line_of(Place place) {
  place.address -= place.address % kLineBytes;
  return place;
}

/// Takes the lanes that share the first one's line out of `left`.
Access take_line(const Actor& actor, const Places& places, uint32_t size, Lanes& left) {
  const Place line = line_of(places[std::countr_zero(left)]);
  Access access{.actor = actor, .lane_bytes = static_cast<uint8_t>(size)};
  for_each_lane(left, [&](uint32_t lane) {
    const Place& place = places[lane];
    if (place.address - line.address >= kLineBytes || place.rank != line.rank ||
        place.memory != line.memory)
      return;
    // A misaligned access faults; rounding keeps it inside the line.
    const uint32_t offset = place.address % kLineBytes & ~(size - 1);
    access.lanes |= 1U << lane;
    access.offsets[lane] = static_cast<uint8_t>(offset);
    access.bytes |= byte_range(offset, size);
  });
  left &= ~access.lanes;
  return access;
}

}  // namespace

void access_places(Cluster& cluster, const Event& event, const Actor& actor, Lanes lanes,
                   const Places& places, const Places* sources) {
  if (!cluster.grid.checks_races) return;
  const sass::Ordering& ordering = event.ordering();
  const uint32_t size =
      ordering.matrices != 0 ? kMatrixRowBytes : std::bit_ceil(ordering.access.bytes);
  const LaneValues values(event, sources);
  Judge judge(cluster, event, actor);
  Written written;
  written.is_known = actor.writes && values.is_known();
  while (lanes != 0) {
    const Place line = line_of(places[std::countr_zero(lanes)]);
    const Access access = take_line(actor, places, size, lanes);
    if (line.memory == Memory::kPrivate ||
        (line.memory == Memory::kGlobal && !cluster.grid.checks_global))
      continue;
    if (line.memory == Memory::kShared &&
        (line.rank != event.rank || actor.via == Via::kAsyncStore) &&
        !visit(cluster, event, line.rank, {actor, access.lanes},
               {actor.agent, access.lanes, actor.time})) {
      continue;
    }
    if (written.is_known) {
      if (const ByteMask clashing = gather_values(access, values, written))
        judge.report_clash(line, access.lanes, clashing);
    }
    judge.check(line, access, written);
  }
}

void access_footprint(Cluster& cluster, const Event& event, const Actor& actor, Memory memory,
                      uint32_t rank) {
  if (!cluster.grid.checks_races) return;
  Judge judge(cluster, event, actor);
  Access access{.actor = actor, .lanes = event.lanes};
  Written unknown;
  for (const LineBytes& part : cluster.footprint) {
    access.bytes = part.bytes;
    judge.check({memory, rank, part.line * kLineBytes}, access, unknown);
  }
}

void on_access(Cluster& cluster, const Event& event) {
  const sass::Ordering& ordering = event.ordering();
  Places places;
  event.find_places(0, cluster.grid.program.arch, places);
  const bool writes = ordering.role != Role::kLoad;
  if (writes && event.step->has_results) return read_signals(cluster, event, places);

  // The whole warp executes a matrix access as one, whichever lanes name the rows.
  const bool is_matrix = ordering.matrices != 0;
  const Lanes rows = is_matrix ? kAllLanes >> (kLanes - 8 * ordering.matrices) : kAllLanes;
  if (is_matrix) on_warp_sync(cluster, event, event.lanes);
  Warp& warp = cluster.warp_of(event);
  Actor actor = cluster.actor_of(event);
  actor.writes = writes;
  actor.follows_fence =
      writes && (event.lanes & ~warp.just_fenced) == 0 && is_one_word(event, places);
  access_places(cluster, event, actor, event.lanes & rows, places);
  if (is_matrix) return on_warp_sync(cluster, event, event.lanes);

  if (writes) {
    write_signals(cluster, event, places);
    warp.just_fenced &= ~event.lanes;
  } else if (event.step->has_results) {
    read_signals(cluster, event, places);
  }
}

}  // namespace warplens::analysis::race
