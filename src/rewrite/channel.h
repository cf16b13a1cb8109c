// The contract between probes on the GPU and the host that drains them.
//
//   kernel parameter      device memory             host memory, mapped
//   ControlParameter ---> ControlBlock -+-> RingState[rings]
//                                       +---------------------> ring 0: | consumed | data | slack |
//                                                               ring 1: ...
//
// A position counts bytes and wraps at 2^32. A record that starts at position p lies at
// data + p % ring_bytes, in one piece: it runs on into the slack instead of wrapping.
//
// A warp adds its record's size to `head` with one 64-bit atomic, which also returns `limit`. If
// the record ends past that limit, the warp polls the ring's `consumed` word until it fits, and
// refreshes `limit` for the others. It writes the payload, fences at system scope, and writes the
// header in a single store. The host waits for a non-zero first header word, copies the record,
// zeroes it, and only then advances `consumed`. A CTA always uses ring (linear id & ring_mask), so
// each warp's records stay in order. In mode `race` the id is its cluster's, so a whole cluster's
// records are in one order.
#pragma once

#include <cstddef>
#include <cstdint>

namespace warplens::rewrite {

/// An address on the GPU. Never dereferenced on the host.
enum class DeviceAddress : uint64_t {};

/// The parameter appended to a rewritten kernel.
struct ControlParameter {
  DeviceAddress control;
  /// Rewritten::key. A device function can be reached from another kernel through a stored
  /// pointer; its probes then miss the key and do nothing.
  uint32_t key;
  uint32_t unused = 0;
};

/// A probe cannot divide: a CTA's cluster along an axis is (2 * its index * reciprocal) >> 32.
struct ClusterAxis {
  uint32_t reciprocal;
  uint32_t clusters;

  static constexpr ClusterAxis of(uint32_t ctas, uint32_t ctas_in_cluster) {
    return {((1U << 31) + ctas_in_cluster - 1) / ctas_in_cluster, ctas / ctas_in_cluster};
  }
};

/// Belongs to one launch or graph node. The host writes it in stream order before the launch.
struct alignas(64) ControlBlock {
  DeviceAddress states;  ///< RingState[ring_mask + 1].
  DeviceAddress rings;   ///< The first ring; the others follow at ring_stride.
  uint32_t ring_mask;    ///< The number of rings, a power of two, minus one.
  uint32_t ring_stride;  ///< At least kRingDataOffset + ring_bytes + kMaxRecordBytes.
  uint32_t ring_bytes;   ///< A power of two, at least 2 * kMaxRecordBytes.
  uint32_t tag;          ///< Names the launch in its records. Shifted left by kWarpBits.
  uint32_t grid_x;
  uint32_t grid_y;
  uint32_t block_x;
  uint32_t block_y;
  uint32_t started;            ///< The host writes 0; the kernel writes non-zero as it starts.
  uint32_t clusters_left_out;  ///< They follow the first Selection::end_clusters.
  uint64_t sequence;           ///< Counts the records that need an order across rings.
  ClusterAxis axes[3];
  /// For delays: ceil(2^32 / cluster_size). Both are zero for a cluster of one.
  uint32_t cluster_reciprocal;
  uint32_t cluster_size;
  DeviceAddress delay_memory;
};

/// Random delays count a warp's visits to each site in `delay_memory`, in a row for each place that
/// a warp can have on the GPU. A warp clears its row as it starts, so all launches share them.
inline constexpr uint32_t kVisitCounters = 512;
inline constexpr uint32_t kMostSms = 256;
inline constexpr uint32_t kWarpSlots = 64;
inline constexpr size_t kVisitBytes = size_t{4} * kVisitCounters * kMostSms * kWarpSlots;
/// The start of `delay_memory` is also what gets prefetched ahead of a slowed TMA operation.
inline constexpr uint32_t kBallastBytes = 1 << 19;

/// Starts as {ring_bytes, 0}. One to a memory sector, so that rings do not contend.
struct alignas(32) RingState {
  uint32_t limit;  ///< A past value of consumed + ring_bytes.
  uint32_t head;   ///< The high half of the atomic, so that its wrap carries into nothing.
};

/// A ring starts with its 32-bit `consumed` position, on a cache line of its own.
inline constexpr uint32_t kRingDataOffset = 128;

inline constexpr uint32_t kRecordAlignment = 16;
inline constexpr uint32_t kMaxRecordBytes = 8192;
inline constexpr uint32_t kSiteBits = 22;
inline constexpr uint32_t kWarpBits = 5;

/// The payload follows: 32 words for each per-lane value, a tensor map if there is one, then a word
/// for each uniform value.
///
/// A record is short if all lanes are active and each row of its addresses has one stride. Those
/// rows are then left out, and the payload starts with lanes 2n and 2n + 1 of the nth of them.
struct alignas(kRecordAlignment) RecordHeader {
  uint32_t site_and_size;  ///< Never zero. The size lets a reader step over a foreign record.
  uint32_t active_mask;
  uint32_t cta;  ///< x + grid_x * (y + grid_y * z). Grids of over 2^32 CTAs cannot be traced.
  uint32_t tag_and_warp;

  uint32_t site() const { return site_and_size & ((1U << kSiteBits) - 1); }
  uint32_t bytes() const { return (site_and_size >> kSiteBits) * kRecordAlignment; }
  uint32_t tag() const { return tag_and_warp >> kWarpBits << kWarpBits; }
  uint32_t warp_in_cta() const { return tag_and_warp & ((1U << kWarpBits) - 1); }
};

constexpr uint32_t pack_site_and_size(uint32_t site, uint32_t bytes) {
  return site | bytes / kRecordAlignment << kSiteBits;
}

static_assert(sizeof(ControlParameter) == 16 && sizeof(ControlBlock) == 128);
static_assert(sizeof(RingState) == 32 && sizeof(RecordHeader) == 16);
static_assert(kMaxRecordBytes / kRecordAlignment < 1U << (32 - kSiteBits));

}  // namespace warplens::rewrite
