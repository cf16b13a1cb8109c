// Memory is tracked in aligned lines, with a bit for each byte. No lane's access crosses one.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace warplens::analysis::race {

inline constexpr uint32_t kLineBytes = 128;
/// Of shared or tensor memory. An access beyond them faults.
inline constexpr uint64_t kMostLocalLines = (1 << 20) / kLineBytes;

using ByteMask = __uint128_t;

/// `count` bytes from `first`, which must stay inside the line.
constexpr ByteMask byte_range(uint32_t first, uint32_t count) {
  return (count >= kLineBytes ? ~ByteMask{0} : (ByteMask{1} << count) - 1) << first;
}

constexpr uint32_t first_byte(ByteMask bytes) {
  const auto low = static_cast<uint64_t>(bytes);
  return low != 0 ? std::countr_zero(low)
                  : 64 + std::countr_zero(static_cast<uint64_t>(bytes >> 64));
}

constexpr uint32_t count_bytes(ByteMask bytes) {
  return std::popcount(static_cast<uint64_t>(bytes)) +
         std::popcount(static_cast<uint64_t>(bytes >> 64));
}

/// Calls visit(first, count) for each stretch of bytes.
template <typename Visit>
void for_each_run(ByteMask bytes, Visit visit) {
  while (bytes != 0) {
    const uint32_t first = first_byte(bytes);
    const ByteMask gaps = ~(bytes >> first);
    const uint32_t count = gaps == 0 ? kLineBytes : first_byte(gaps);
    visit(first, count);
    bytes &= ~byte_range(first, count);
  }
}

struct LineBytes {
  ByteMask bytes = 0;
  uint64_t line = 0;  ///< The address divided by kLineBytes.

  bool operator==(const LineBytes&) const = default;
};

/// No mask is empty. A line may stand more than once.
using Footprint = std::vector<LineBytes>;

}  // namespace warplens::analysis::race
