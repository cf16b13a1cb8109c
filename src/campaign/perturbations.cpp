#include "campaign/perturbations.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <set>

#include "sass/asynchrony.h"
#include "support/demangle.h"
#include "support/text.h"

namespace warplens::campaign {
namespace {

using analysis::Finding;
using analysis::Side;
using trace::DelayMethod;
using trace::DelayPoint;
using trace::DelayTarget;

constexpr uint32_t kLengthsNs[] = {20'000, 200'000, 2'000'000};
constexpr uint32_t kWarpsInGroup = 4;

sass::Instruction instruction_of(std::string_view text) {
  return sass::parse_instruction(text, sass::supported_archs().front());
}

bool is_same_instruction(const analysis::CodePlace& place, uint32_t pc,
                         const trace::KernelDelays& kernel, const DelayPoint& point) {
  const bool in_callee = !point.function.empty();
  const std::string& function = in_callee ? point.function : kernel.name;
  return place.pc == (in_callee ? point.function_pc : pc) &&
         (place.function.empty() || place.function == function) &&
         (place.sass.empty() || place.sass == point.sass);
}

/// The folders may differ between two builds.
bool is_same_line(const analysis::CodePlace& place, const DelayPoint& point) {
  const auto is_at = [](const trace::DelayFrame& a, const analysis::SourceFrame& b) {
    return a.line == b.line &&
           std::filesystem::path(a.file).filename() == std::filesystem::path(b.file).filename();
  };
  return !place.frames.empty() &&
         std::search(point.frames.begin(), point.frames.end(), place.frames.begin(),
                     place.frames.end(), is_at) != point.frames.end() &&
         (place.sass.empty() || instruction_of(place.sass).name == instruction_of(point.sass).name);
}

std::vector<ListedPoint> points_of(const Finding& finding, const Side& side,
                                   const trace::DelayConfig& sites) {
  std::vector<ListedPoint> exact;
  std::vector<ListedPoint> by_line;
  for (const auto& [key, kernel] : sites.kernels) {
    if (kernel.name != finding.kernel && demangle(kernel.name) != finding.kernel) continue;
    for (const auto& [pc, point] : kernel.points) {
      if (is_same_instruction(side.place, pc, kernel, point)) {
        exact.push_back({key, kernel.name, pc, point});
      } else if (is_same_line(side.place, point)) {
        by_line.push_back({key, kernel.name, pc, point});
      }
    }
  }
  return exact.empty() ? by_line : exact;
}

/// Of a group of wgmma instructions, only the last can be made late.
std::vector<ListedPoint> slowable(const std::vector<ListedPoint>& points,
                                  const trace::DelayConfig& sites) {
  std::vector<ListedPoint> found;
  for (ListedPoint listed : points) {
    const sass::AsyncUnit unit = sass::async_unit(instruction_of(listed.point.sass));
    if (unit == sass::AsyncUnit::kNone) continue;
    if (unit == sass::AsyncUnit::kWarpgroupMma) {
      const auto& all = sites.kernels.at(listed.kernel_key).points;
      const auto last = std::find_if(all.find(listed.pc), all.end(), [](const auto& item) {
        return sass::closes_mma_group(instruction_of(item.second.sass));
      });
      if (last == all.end()) continue;
      std::tie(listed.pc, listed.point) = *last;
    }
    const auto is_listed = [&](const ListedPoint& other) {
      return other.pc == listed.pc && other.kernel_key == listed.kernel_key;
    };
    if (std::ranges::none_of(found, is_listed)) found.push_back(std::move(listed));
  }
  return found;
}

/// Those who stall must leave the other side running, or nothing changes.
std::vector<DelayTarget> targets_of(const Side& side, const Side& other) {
  const uint32_t warp = 1U << side.warp % 32;
  const uint32_t other_warp = 1U << other.warp % 32;
  const uint32_t group = 0xfU << side.warp % 32 / kWarpsInGroup * kWarpsInGroup;
  if (side.cta != other.cta) return {{.cta = side.cta}, {}, {.warp_mask = warp}};
  if (warp == other_warp) return {{.warp_mask = warp}, {}, {.cta = side.cta}};
  std::vector<DelayTarget> targets{{.warp_mask = warp}, {.warp_mask = ~other_warp}};
  if ((group & other_warp) == 0) targets.push_back({.warp_mask = group});
  targets.emplace_back();
  return targets;
}

class Ranking {
 public:
  void add(size_t rank, Perturbation perturbation, DelayMethod method, const DelayTarget& target) {
    if (perturbation.points.empty()) return;
    const bool has_length = method == DelayMethod::kStall ||
                            sass::async_unit(instruction_of(perturbation.points[0].point.sass)) !=
                                sass::AsyncUnit::kWarpgroupMma;
    for (const uint32_t ns : kLengthsNs) {
      for (ListedPoint& listed : perturbation.points) {
        listed.point.on = true;
        listed.point.method = method;
        listed.point.target = target;
        listed.point.delay_ns = ns;
      }
      by_rank_.emplace(rank, perturbation);
      if (!has_length) break;
      rank += 2;
    }
  }

  std::vector<Perturbation> distinct() const {
    std::vector<Perturbation> all;
    std::set<std::string> seen;
    for (const auto& [rank, perturbation] : by_rank_) {
      std::string name = describe_delay(perturbation.points[0].point);
      for (const ListedPoint& listed : perturbation.points)
        name += fmt::format(" {} {}", listed.kernel_key, listed.pc);
      if (seen.insert(name).second) all.push_back(perturbation);
    }
    return all;
  }

 private:
  std::multimap<size_t, Perturbation> by_rank_;
};

std::string describe_warps(uint32_t mask) {
  if (mask == 0) return "every warp";
  if (std::has_single_bit(mask)) return fmt::format("warp {}", std::countr_zero(mask));
  if (std::has_single_bit(~mask)) return fmt::format("every warp but {}", std::countr_one(mask));
  const unsigned first = std::countr_zero(mask);
  if (first % kWarpsInGroup == 0 && mask >> first == 0xf)
    return fmt::format("warpgroup {}", first / kWarpsInGroup);
  return fmt::format("warps {:#x}", mask);
}

}  // namespace

bool is_race(const Finding& finding) {
  return finding.kind != analysis::kind::kHang && !finding.sides.empty();
}

std::string kernel_filters_for(std::span<const Finding> findings) {
  std::set<std::string_view> filters;
  for (const Finding& finding : findings) {
    const auto pieces = split_list(finding.kernel, ',');  // A filter cannot hold a comma.
    if (pieces.empty()) return "";
    filters.insert(pieces.front());
  }
  return fmt::format("{}", fmt::join(filters, ","));
}

std::vector<Perturbation> perturbations_for(std::span<const Finding> findings,
                                            const trace::DelayConfig& sites) {
  Ranking ranking;
  for (size_t index = 0; index < findings.size(); ++index) {
    const Finding& finding = findings[index];
    // The first side came first in the run that was checked, so it is the usual winner.
    for (size_t side = 0; side < std::min<size_t>(finding.sides.size(), 2); ++side) {
      const Side& other = finding.sides[(side + 1) % finding.sides.size()];
      const std::vector<ListedPoint> points = points_of(finding, finding.sides[side], sites);
      size_t rank = side;
      ranking.add(rank, {index, side, slowable(points, sites)}, DelayMethod::kSlow, {});
      for (const DelayTarget& target : targets_of(finding.sides[side], other)) {
        ranking.add(rank++, {index, side, points}, DelayMethod::kStall, target);
      }
    }
  }
  return ranking.distinct();
}

trace::DelayConfig config_of(const Perturbation& perturbation, const trace::DelayConfig& sites) {
  trace::DelayConfig config{.policy = trace::DelayPolicy{.mode = trace::DelayMode::kFixed}};
  for (const ListedPoint& listed : perturbation.points) {
    const trace::KernelDelays& surveyed = sites.kernels.at(listed.kernel_key);
    const trace::KernelDelays bare{surveyed.name, surveyed.checksum, surveyed.timestamp};
    config.kernels.try_emplace(listed.kernel_key, bare).first->second.points[listed.pc] =
        listed.point;
    config.delay_ns = listed.point.delay_ns;
  }
  return config;
}

std::string describe_delay(const DelayPoint& point) {
  const std::string length = fmt::format("{} us", point.delay_ns / 1000.0);
  if (point.method == DelayMethod::kSlow) {
    return sass::async_unit(instruction_of(point.sass)) == sass::AsyncUnit::kWarpgroupMma
               ? "issue the wgmma as late as its wait allows"
               : fmt::format("queue about {} of work ahead of the copy", length);
  }
  const std::string cta =
      point.target.cta ? fmt::format(" of CTA ({})", fmt::join(*point.target.cta, ",")) : "";
  return fmt::format("stall {}{} for {}", describe_warps(point.target.warp_mask), cta, length);
}

}  // namespace warplens::campaign
