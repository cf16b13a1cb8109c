// The points of a delay config that are on, as a list.
#pragma once

#include <span>

#include "trace/delays.h"

namespace warplens::campaign {

struct ListedPoint {
  std::string kernel_key;
  std::string kernel_name;
  uint32_t pc = 0;
  trace::DelayPoint point;
};

/// By kernel, and then by pc.
std::vector<ListedPoint> enabled_points(const trace::DelayConfig& config);

/// `config` with only those of its enabled points left on whose ascending indices are `kept`.
trace::DelayConfig keep_points(trace::DelayConfig config, std::span<const uint32_t> kept);

/// As "1 point" or "2 points".
std::string count_points(size_t count);

/// As "gemm.cu:41: STS [R2], R3 ; at 0x1a0 in gemm(float*)".
std::string describe_point(const ListedPoint& listed);

}  // namespace warplens::campaign
