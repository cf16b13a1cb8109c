#include "runtime/ring.h"

#include <algorithm>
#include <bit>

namespace warplens::runtime {
namespace {

constexpr uint64_t kMostRings = 32;
constexpr uint64_t kDefaultTotalBytes = kMostRings << 20;
constexpr uint64_t kSmallestRing = 2 * rewrite::kMaxRecordBytes;
constexpr uint64_t kLargestRing = 256 << 20;
constexpr uint32_t kPrefetchedBytes = 4096;
constexpr uint32_t kLineBytes = 64;

}  // namespace

RingLayout RingLayout::within(uint64_t total_bytes) {
  if (total_bytes == 0) total_bytes = kDefaultTotalBytes;
  const uint64_t total = std::bit_floor(std::max(total_bytes, kSmallestRing));
  const uint64_t rings = std::min(kMostRings, total / kSmallestRing);
  return {static_cast<uint32_t>(rings),
          static_cast<uint32_t>(std::min(total / rings, kLargestRing))};
}

RingLayout RingLayout::holding(uint32_t records) {
  constexpr uint64_t kRecordBytes = 2 << 10;
  return within(std::max(kDefaultTotalBytes, std::bit_ceil(records * kRecordBytes)));
}

RingReader::RingReader(uint8_t* ring, uint32_t ring_bytes)
    : ring_(ring), ring_bytes_(ring_bytes), consumed_(load_word(ring)), scanned_(consumed_) {}

uint32_t RingReader::scan(uint32_t enough) {
  // A whole lap on, the scan would meet its own first record again.
  enough = std::min(enough, ring_bytes_);
  while (scanned_ - consumed_ < enough) {
    const uint32_t first_word = load_word(at(scanned_));
    if (first_word == 0) break;
    const uint32_t bytes = step_over(first_word);
    // Each header leads to the next, so the processor cannot look ahead by itself.
    for (uint32_t line = 0; line < bytes; line += kLineBytes)
      __builtin_prefetch(at(scanned_ + kPrefetchedBytes + line));
    scanned_ += bytes;
  }
  return scanned_ - consumed_;
}

}  // namespace warplens::runtime
