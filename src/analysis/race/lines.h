// Memory is tracked in aligned lines, with a bit for each byte. No lane's access crosses one.
#pragma once

#include <cstdint>
#include <vector>

namespace warplens::analysis::race {

inline constexpr uint32_t kLineBytes = 128;

using ByteMask = __uint128_t;

/// `count` bytes from `first`, which must stay inside the line.
constexpr ByteMask byte_range(uint32_t first, uint32_t count) {
  return (count >= kLineBytes ? ~ByteMask{0} : (ByteMask{1} << count) - 1) << first;
}

struct LineBytes {
  ByteMask bytes = 0;
  uint64_t line = 0;  ///< The address divided by kLineBytes.

  bool operator==(const LineBytes&) const = default;
};

/// No mask is empty. A line may stand more than once.
using Footprint = std::vector<LineBytes>;

}  // namespace warplens::analysis::race
