#include "campaign/points.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/demangle.h"

namespace warplens::campaign {

std::vector<ListedPoint> enabled_points(const trace::DelayConfig& config) {
  std::vector<ListedPoint> points;
  for (const auto& [key, kernel] : config.kernels) {
    for (const auto& [pc, point] : kernel.points) {
      if (point.on) points.push_back({key, kernel.name, pc, point});
    }
  }
  return points;
}

trace::DelayConfig keep_points(trace::DelayConfig config, std::span<const uint32_t> kept) {
  uint32_t index = 0;
  for (auto& [key, kernel] : config.kernels) {
    for (auto& [pc, point] : kernel.points) {
      if (point.on) point.on = std::ranges::binary_search(kept, index++);
    }
  }
  return config;
}

std::string count_points(size_t count) {
  return fmt::format("{} point{}", count, count == 1 ? "" : "s");
}

std::string describe_point(const ListedPoint& listed) {
  std::vector<std::string> lines;
  lines.reserve(listed.point.frames.size());
  for (const trace::DelayFrame& frame : listed.point.frames) {
    lines.push_back(fmt::format("{}:{}", frame.file, frame.line));
  }
  return fmt::format("{}{}{} at {:#x} in {}", fmt::join(lines, ", inlined at "),
                     lines.empty() ? "" : ": ", listed.point.sass, listed.pc,
                     demangle(listed.kernel_name));
}

}  // namespace warplens::campaign
