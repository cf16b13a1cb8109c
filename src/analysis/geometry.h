// From a CTA's coordinates to its cluster and rank, and back.
#pragma once

#include <array>

#include "trace/writer.h"

namespace warplens::analysis {

enum class ClusterId : uint32_t {};

class Geometry {
 public:
  using Dim3 = std::array<uint32_t, 3>;

  static constexpr uint32_t kMostRanks = 16;
  static constexpr uint32_t kMostThreads = 1024;

  explicit Geometry(const trace::LaunchInfo& launch)
      : grid_(launch.grid), block_(launch.block), cluster_(launch.cluster) {}

  /// A trace can claim anything. Nothing else may be called unless this holds.
  bool is_possible() const {
    for (size_t axis = 0; axis < 3; ++axis) {
      if (grid_[axis] == 0 || cluster_[axis] == 0 || cluster_[axis] > kMostRanks ||
          grid_[axis] % cluster_[axis] != 0 || block_[axis] == 0 || block_[axis] > kMostThreads)
        return false;
    }
    return ranks() <= kMostRanks && threads() <= kMostThreads &&
           __uint128_t{grid_[0]} * grid_[1] * grid_[2] <= uint64_t{1} << 32;
  }

  uint32_t ranks() const { return cluster_[0] * cluster_[1] * cluster_[2]; }
  uint32_t threads() const { return block_[0] * block_[1] * block_[2]; }
  uint32_t warps() const { return (threads() + 31) / 32; }
  uint64_t clusters() const { return uint64_t{grid_[0]} * grid_[1] * grid_[2] / ranks(); }

  uint32_t lanes_of(uint32_t warp) const {
    const uint32_t count = threads() - 32 * warp;
    return count >= 32 ? ~0U : (1U << count) - 1;
  }

  bool contains(const Dim3& cta) const {
    return cta[0] < grid_[0] && cta[1] < grid_[1] && cta[2] < grid_[2];
  }

  ClusterId cluster_of(const Dim3& cta) const {
    uint32_t id = 0;
    for (size_t axis = 3; axis-- > 0;)
      id = id * (grid_[axis] / cluster_[axis]) + cta[axis] / cluster_[axis];
    return ClusterId{id};
  }

  uint32_t rank_of(const Dim3& cta) const {
    uint32_t rank = 0;
    for (size_t axis = 3; axis-- > 0;) rank = rank * cluster_[axis] + cta[axis] % cluster_[axis];
    return rank;
  }

  Dim3 cta_of(ClusterId cluster, uint32_t rank) const {
    Dim3 cta{};
    auto id = static_cast<uint32_t>(cluster);
    for (size_t axis = 0; axis < 3; ++axis) {
      const uint32_t clusters = grid_[axis] / cluster_[axis];
      cta[axis] = id % clusters * cluster_[axis] + rank % cluster_[axis];
      id /= clusters;
      rank /= cluster_[axis];
    }
    return cta;
  }

 private:
  Dim3 grid_;
  Dim3 block_;
  Dim3 cluster_;
};

}  // namespace warplens::analysis
