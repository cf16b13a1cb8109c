// Turns runs of bytes into a Footprint's lines, joining neighbours that share a line.
#pragma once

#include <algorithm>
#include <array>

#include "analysis/race/lines.h"

namespace warplens::analysis::race {

/// No GPU has more shared memory for a CTA, and a matrix descriptor can address no more.
inline constexpr uint32_t kMaxSharedBytes = 256 << 10;

/// Swizzles move chunks of this size, and never out of their line.
inline constexpr uint32_t kChunkBytes = 16;

/// A chunk's number in its line is XORed with `((line - phase) & line_mask) << shift`.
struct Swizzle {
  uint32_t line_mask = 0;
  uint32_t shift = 0;
  uint32_t phase = 0;

  /// The usual pattern for rows of 32, 64 or 128 bytes. Rows of 16 are not swizzled.
  static constexpr Swizzle across(uint32_t span) { return {.line_mask = span / kChunkBytes - 1}; }
};

class FootprintWriter {
 public:
  explicit FootprintWriter(Footprint& out) : out_(out), first_(out.size()) {}

  void add(uint64_t address, uint64_t bytes) {
    while (bytes > 0) {
      const auto first = static_cast<uint32_t>(address % kLineBytes);
      const auto count = static_cast<uint32_t>(std::min<uint64_t>(bytes, kLineBytes - first));
      add_to_line(address / kLineBytes, byte_range(first, count));
      address += count;
      bytes -= count;
    }
  }

  /// `address` is the one before swizzling. It and `bytes` are whole chunks.
  void add_swizzled(uint32_t address, uint32_t bytes, Swizzle swizzle) {
    while (bytes > 0) {
      const uint32_t line = address / kLineBytes, first = address % kLineBytes;
      const uint32_t count = std::min(bytes, kLineBytes - first);
      const uint32_t flip = ((line - swizzle.phase) & swizzle.line_mask) << swizzle.shift;
      uint32_t chunks = ((1U << count / kChunkBytes) - 1) << first / kChunkBytes;
      if ((flip & 1) != 0) chunks = (chunks & 0x55) << 1 | (chunks & 0xaa) >> 1;
      if ((flip & 2) != 0) chunks = (chunks & 0x33) << 2 | (chunks & 0xcc) >> 2;
      if ((flip & 4) != 0) chunks = (chunks & 0x0f) << 4 | (chunks & 0xf0) >> 4;
      add_to_line(line, kBytesOfChunks[chunks]);
      address += count;
      bytes -= count;
    }
  }

  /// Rows of `width` bytes that start `pitch` apart.
  void add_rows(uint32_t address, uint32_t rows, uint32_t width, uint32_t pitch, Swizzle swizzle) {
    if (width == pitch) return add_swizzled(address, rows * width, swizzle);
    for (uint32_t row = 0; row < rows; ++row) add_swizzled(address + row * pitch, width, swizzle);
  }

 private:
  static constexpr std::array<ByteMask, 256> kBytesOfChunks = [] {
    std::array<ByteMask, 256> masks{};
    for (uint32_t chunks = 0; chunks < masks.size(); ++chunks) {
      for (uint32_t chunk = 0; chunk < kLineBytes / kChunkBytes; ++chunk) {
        if ((chunks >> chunk & 1) != 0)
          masks[chunks] |= byte_range(chunk * kChunkBytes, kChunkBytes);
      }
    }
    return masks;
  }();

  void add_to_line(uint64_t line, ByteMask bytes) {
    if (out_.size() > first_ && out_.back().line == line) {
      out_.back().bytes |= bytes;
    } else {
      out_.push_back({bytes, line});
    }
  }

  Footprint& out_;
  size_t first_;  ///< What came before is the caller's, and may be of another address space.
};

}  // namespace warplens::analysis::race
