// Finds the pattern of an access, or else cuts it into lines.
#include "analysis/race/footprint.h"
#include "analysis/race/lane_values.h"
#include "analysis/race/rules.h"

namespace warplens::analysis::race {
namespace {

using sass::Role;
using trace::kLanes;

constexpr uint32_t kMatrixRowBytes = 16;

uint32_t bytes_per_lane(const sass::Ordering& ordering) {
  return ordering.matrices != 0 ? kMatrixRowBytes : std::bit_ceil(ordering.access.bytes);
}

Places places_of(const Cluster& cluster, const Event& event) {
  Places places;
  event.find_places(0, cluster.grid.program.arch, places);
  return places;
}

bool is_one_word(const Cluster& cluster, const Event& event) {
  if (event.ordering().access.bytes > 8 || event.ordering().access.space != sass::Space::kShared)
    return false;
  const Places places = places_of(cluster, event);
  bool is_one = true;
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

/// `key` comes with the offsets in the shared memory of the CTA `rank`.
bool access_offsets(Cluster& cluster, const Event& event, const Actor& actor, Lanes lanes,
                    uint32_t rank, PatternKey& key) {
  const uint32_t size = bytes_per_lane(event.ordering());
  key.lanes = lanes;
  key.lane_bytes = static_cast<uint16_t>(size);
  key.writes = actor.writes;
  for (uint32_t& offset : key.words) offset &= ~(size - 1);
  for_each_lane(~lanes, [&](uint32_t lane) { key.words[lane] = 0; });
  const Pattern* pattern = cluster.grid.patterns->find(key);
  if (pattern == nullptr) {
    cluster.footprint.clear();
    for_each_lane(lanes,
                  [&](uint32_t lane) { add_range(key.words[lane], size, cluster.footprint); });
    pattern = cluster.grid.patterns->add(key, cluster.footprint);
  }
  return access_whole(cluster, event, actor, rank, pattern);
}

bool is_visit(const Event& event, const Actor& actor, uint32_t rank) {
  return rank != event.rank || actor.via == Via::kAsyncStore;
}

/// For generic and cluster addresses, which may well lie in one CTA's shared memory.
bool access_places_whole(Cluster& cluster, const Event& event, const Actor& actor, Lanes lanes,
                         const Places& places) {
  const Place& first = places[std::countr_zero(lanes)];
  const uint32_t rank = first.rank;
  if (first.memory != Memory::kShared || rank >= cluster.ctas.size() ||
      cluster.ctas[rank].whole_accesses.has_spilled) {
    return false;
  }
  PatternKey key;
  bool has_one_owner = true;
  for_each_lane(lanes, [&](uint32_t lane) {
    has_one_owner =
        has_one_owner && places[lane].memory == Memory::kShared && places[lane].rank == rank;
    key.words[lane] = static_cast<uint32_t>(places[lane].address);
  });
  if (!has_one_owner || !access_offsets(cluster, event, actor, lanes, rank, key)) return false;
  if (is_visit(event, actor, rank))
    visit(cluster, event, rank, {actor, lanes}, {actor.agent, lanes, actor.time});
  return true;
}

/// Null if Cluster::footprint has too many gaps.
const Pattern* pattern_of_footprint(Cluster& cluster, bool writes) {
  PatternKey key{.kind = PatternKey::Kind::kRanges, .writes = writes};
  size_t used = 0;
  for (const LineBytes& part : cluster.footprint) {
    bool fits = part.line < kMostLocalLines;
    for_each_run(part.bytes, [&](uint32_t first, uint32_t count) {
      first += static_cast<uint32_t>(part.line * kLineBytes);
      if (used == 0 || key.words[used - 2] + key.words[used - 1] != first) {
        fits = fits && used < key.words.size();
        if (!fits) return;
        key.words[used] = first;
        used += 2;
      }
      key.words[used - 1] += count;
    });
    if (!fits) return nullptr;
  }
  const Pattern* pattern = cluster.grid.patterns->find(key);
  return pattern != nullptr ? pattern : cluster.grid.patterns->add(key, cluster.footprint);
}

void access_lines(Cluster& cluster, const Event& event, const Actor& actor, Lanes lanes,
                  const Places& places) {
  const uint32_t size = bytes_per_lane(event.ordering());
  std::optional<LaneValues> values;
  if (actor.writes) values.emplace(event, cluster.grid.program.arch);
  Judge judge(cluster, event, actor);
  Written written;
  written.is_known = values && values->is_known();
  while (lanes != 0) {
    const Place line = line_of(places[std::countr_zero(lanes)]);
    const Access access = take_line(actor, places, size, lanes);
    if (line.memory == Memory::kPrivate ||
        (line.memory == Memory::kGlobal && !cluster.grid.checks_global))
      continue;
    if (line.memory == Memory::kShared && is_visit(event, actor, line.rank) &&
        !visit(cluster, event, line.rank, {actor, access.lanes},
               {actor.agent, access.lanes, actor.time})) {
      continue;
    }
    if (written.is_known) {
      if (const ByteMask clashing = values->gather(access, written))
        judge.report_clash(line, access.lanes, clashing);
    }
    judge.check(line, access, written);
  }
}

}  // namespace

void access_places(Cluster& cluster, const Event& event, const Actor& actor, Lanes lanes,
                   const Places& places) {
  if (!cluster.grid.checks_races || lanes == 0) return;
  if (!access_places_whole(cluster, event, actor, lanes, places))
    access_lines(cluster, event, actor, lanes, places);
}

void access_operand(Cluster& cluster, const Event& event, const Actor& actor, Lanes lanes) {
  if (!cluster.grid.checks_races || lanes == 0) return;
  const sass::Arch& arch = cluster.grid.program.arch;
  const bool is_shared = event.is_in_own_shared_memory();
  if (is_shared && !cluster.ctas[event.rank].whole_accesses.has_spilled) {
    PatternKey key;
    event.find_offsets(arch, key.words);
    if (access_offsets(cluster, event, actor, lanes, event.rank, key)) return;
  }
  Places places;
  event.find_places(0, arch, places);
  (is_shared ? access_lines : access_places)(cluster, event, actor, lanes, places);
}

void access_footprint(Cluster& cluster, const Event& event, const Actor& actor, Memory memory,
                      uint32_t rank) {
  if (!cluster.grid.checks_races) return;
  if (memory == Memory::kShared && !cluster.ctas[rank].whole_accesses.has_spilled &&
      access_whole(cluster, event, actor, rank, pattern_of_footprint(cluster, actor.writes))) {
    return;
  }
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
  const bool writes = ordering.role != Role::kLoad;
  if (writes && event.step->has_results)
    return read_signals(cluster, event, places_of(cluster, event));

  // The whole warp executes a matrix access as one, whichever lanes name the rows.
  const bool is_matrix = ordering.matrices != 0;
  const Lanes rows = is_matrix ? kAllLanes >> (kLanes - 8 * ordering.matrices) : kAllLanes;
  if (is_matrix) on_warp_sync(cluster, event, event.lanes);
  Warp& warp = cluster.warp_of(event);
  Actor actor = cluster.actor_of(event);
  actor.writes = writes;
  actor.follows_fence =
      writes && (event.lanes & ~warp.just_fenced) == 0 && is_one_word(cluster, event);
  access_operand(cluster, event, actor, event.lanes & rows);
  if (is_matrix) return on_warp_sync(cluster, event, event.lanes);

  if (writes) {
    write_signals(cluster, event);
    warp.just_fenced &= ~event.lanes;
  } else if (event.step->has_results) {
    read_signals(cluster, event, places_of(cluster, event));
  }
}

}  // namespace warplens::analysis::race
