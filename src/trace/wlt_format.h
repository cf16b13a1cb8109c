// The layout of a wlt file; docs/formats.md gives the content of each chunk.
//
//   magic | version | launch | [call sites] | kernel | (sites | records)... | end
//                     '------------------------- chunks ------------------------'
//
// Chunks are independent, so threads encode them in parallel, and a file cut anywhere loses only
// its last one. The end chunk is what makes a file complete.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace warplens::trace::wlt {

/// As in PNG, the line ends show a transfer in text mode.
inline constexpr std::string_view kMagic = "\x89WLT\r\n\x1a\n";
inline constexpr uint32_t kNewestVersion = 3;

enum class ChunkKind : uint16_t {
  kLaunch = 1,
  kKernel = 2,
  kSites = 3,
  kRecords = 4,
  kEnd = 5,
  kCallSites = 6
};

inline constexpr uint16_t kCompressed = 1;  ///< The content is one zstd frame.
inline constexpr uint16_t kSkippable = 2;   ///< A reader that does not know the kind may go on.

struct ChunkHeader {
  ChunkKind kind{};
  uint16_t flags = 0;
  uint32_t stored_bytes = 0;
  uint32_t decoded_bytes = 0;
  /// Tells a damaged length from a file that was cut short.
  uint32_t header_checksum = 0;
  uint64_t content_checksum = 0;
};
static_assert(sizeof(ChunkHeader) == 24 && offsetof(ChunkHeader, content_checksum) == 16);

uint64_t content_checksum(std::string_view stored);
uint32_t header_checksum(ChunkHeader header);

/// A record's first byte says which parts of its head differ from the previous record's.
enum HeadChange : uint8_t {
  kMaskChanged = 1,
  kCtaChanged = 2,
  kWarpChanged = 4,
  kTimestampChanged = 8,
  kIndexJumped = 16,
  kAllHeadChanges = 31,
};

/// How 32 lanes are stored. All but kRaw give zero in the inactive lanes. The last two name one
/// of the chunk's raw rows.
enum class RowKind : uint8_t { kZero, kConstant, kStrided, kRaw, kRepeated, kShifted };

/// Small differences of either sign become small numbers.
constexpr uint64_t zigzag(uint64_t delta) { return delta << 1 ^ (0 - (delta >> 63)); }
constexpr uint64_t unzigzag(uint64_t coded) { return coded >> 1 ^ (0 - (coded & 1)); }

}  // namespace warplens::trace::wlt
