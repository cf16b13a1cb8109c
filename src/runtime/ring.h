// The host's end of one ring. rewrite/channel.h describes the protocol.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>

#include "rewrite/channel.h"

namespace warplens::runtime {

struct RingLayout {
  uint32_t rings = 0;       ///< A power of two.
  uint32_t ring_bytes = 0;  ///< A power of two.

  /// The most rings, then the largest, that fit in `total_bytes`; 0 for the default.
  static RingLayout within(uint64_t total_bytes);

  /// The default, or more if that would not hold so many typical records.
  static RingLayout holding(uint32_t records);

  uint32_t stride() const {
    return rewrite::kRingDataOffset + ring_bytes + rewrite::kMaxRecordBytes;
  }
  size_t total_bytes() const { return size_t{rings} * stride(); }
};

/// Whether `position` is at or past `target`. Positions wrap, and are never 2^31 apart.
inline bool has_reached(uint32_t position, uint32_t target) {
  return static_cast<int32_t>(position - target) >= 0;
}

/// For one thread at a time.
class RingReader {
 public:
  RingReader(uint8_t* ring, uint32_t ring_bytes);

  uint32_t consumed() const { return consumed_; }

  /// Looks for more published records, until `enough` bytes of them wait. Returns those bytes.
  uint32_t scan(uint32_t enough);

  /// Calls visit(header, payload) for what scan() found, for as long as it returns true, and gives
  /// the space back to the GPU. Returns whether that was all.
  template <typename Visit>
  bool take(Visit&& visit) {
    for (bool wants_more = true; wants_more && !has_reached(consumed_, scanned_);) {
      uint8_t* record = at(consumed_);
      const auto header = *reinterpret_cast<const rewrite::RecordHeader*>(record);
      const uint32_t bytes = step_over(header.site_and_size);
      wants_more = visit(header, payload_of(record));
      std::memset(record, 0, bytes);
      consumed_ += bytes;
    }
    publish(consumed_);
    if (!has_reached(consumed_, scanned_)) return false;
    scanned_ = consumed_;
    return true;
  }

  /// Reads all that is left once the GPU has stopped or been given up. A warp that died inside a
  /// record leaves a hole with no header, so where accept(header, payload) says no, the search
  /// goes on at the next place where a record could start.
  template <typename Accept>
  void salvage(Accept&& accept) const {
    // A kernel that still runs may fill a hole after we pass it. Its warp's next record must then
    // stay out too, so only what was reserved before we began is read.
    uint32_t end = ring_bytes_;
    while (end > 0 && load_word(at(consumed_ + end - rewrite::kRecordAlignment)) == 0) {
      end -= rewrite::kRecordAlignment;
    }
    for (uint32_t offset = 0; offset < end;) {
      uint8_t* record = at(consumed_ + offset);
      uint32_t bytes = rewrite::kRecordAlignment;
      if (const uint32_t first_word = load_word(record); first_word != 0) {
        const auto header = *reinterpret_cast<const rewrite::RecordHeader*>(record);
        if (accept(header, payload_of(record))) bytes = step_over(first_word);
      }
      offset += bytes;
    }
  }

  /// Lets a kernel that we no longer listen to run on for a long while, over its own records.
  void stop_listening() { publish(consumed_ + (1U << 30)); }

 private:
  static uint32_t load_word(uint8_t* address) {
    return std::atomic_ref(*reinterpret_cast<uint32_t*>(address)).load(std::memory_order_acquire);
  }
  static const uint32_t* payload_of(const uint8_t* record) {
    return reinterpret_cast<const uint32_t*>(record + sizeof(rewrite::RecordHeader));
  }

  /// A kernel's stray store can damage a header; that must not lead us out of the ring.
  static uint32_t step_over(uint32_t first_word) {
    const uint32_t bytes = rewrite::RecordHeader{first_word}.bytes();
    return bytes == 0 || bytes > rewrite::kMaxRecordBytes ? rewrite::kRecordAlignment : bytes;
  }

  uint8_t* at(uint32_t position) const {
    return ring_ + rewrite::kRingDataOffset + (position & (ring_bytes_ - 1));
  }
  void publish(uint32_t position) {
    std::atomic_ref(*reinterpret_cast<uint32_t*>(ring_)).store(position, std::memory_order_release);
  }

  uint8_t* const ring_;
  const uint32_t ring_bytes_;
  uint32_t consumed_;
  uint32_t scanned_;
};

}  // namespace warplens::runtime
