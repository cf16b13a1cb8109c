#include "runtime/warp_status.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/json_text.h"

namespace warplens::runtime {
namespace {

using analysis::hang::Activity;
using analysis::hang::LiveWarp;

uint64_t idle_seconds(const LiveWarp& warp, uint64_t now_ns) {
  return (now_ns - std::min(now_ns, warp.last.timestamp)) / 1'000'000'000;
}

std::string xyz_json(const std::array<uint32_t, 3>& axes) {
  return fmt::format(R"({{"x":{},"y":{},"z":{}}})", axes[0], axes[1], axes[2]);
}

std::string instruction_json(const trace::InstructionInfo& instruction,
                             std::string_view index_key) {
  const bool has_memory = instruction.sass.find('[') != std::string::npos;
  return fmt::format(R"({{"has_mem":{},{}"mnemonic":{},"offset_hex":"{:#x}","pc":{}}})", has_memory,
                     index_key, json_string(instruction.sass), instruction.pc, instruction.pc);
}

std::string loop_body_key(const trace::KernelInfo& kernel, const LiveWarp& warp) {
  if (warp.activity != Activity::kLooping || warp.loop.empty()) return {};
  std::vector<std::string> body;
  body.reserve(warp.loop.size());
  for (const uint32_t id : warp.loop) {
    body.push_back(
        instruction_json(kernel.instructions[id], fmt::format(R"("index":{},)", body.size())));
  }
  return fmt::format(R"("loop_body":{{"instruction_count":{},"instructions":[{}]}},)", body.size(),
                     fmt::join(body, ","));
}

class Ranges {
 public:
  /// From `first` up to `end`, in ascending order.
  void add(uint64_t first, uint64_t end) {
    if (first >= end) return;
    if (runs_.empty() || runs_.back().second != first) runs_.emplace_back(first, first);
    runs_.back().second = end;
  }

  static Ranges of(const std::vector<uint64_t>& ids) {
    Ranges ranges;
    for (const uint64_t id : ids) ranges.add(id, id + 1);
    return ranges;
  }

  std::string json() const {
    std::vector<std::string> texts;
    texts.reserve(runs_.size());
    for (const auto& [first, end] : runs_) {
      texts.push_back(end - first == 1 ? fmt::format(R"("{}")", first)
                                       : fmt::format(R"("{}-{}")", first, end - 1));
    }
    return fmt::format("[{}]", fmt::join(texts, ","));
  }

 private:
  std::vector<std::pair<uint64_t, uint64_t>> runs_;
};

std::string statistics_json(const trace::LaunchInfo& launch, const WarpCensus& census) {
  const auto volume = [](const auto& axes) { return uint64_t{axes[0]} * axes[1] * axes[2]; };
  const uint64_t total =
      volume(launch.grid) * ((volume(launch.block) + trace::kLanes - 1) / trace::kLanes);
  std::vector<uint64_t> active, seen;
  active.reserve(census.live.size());
  for (const LiveWarp& warp : census.live) active.push_back(warp.last.warp);
  std::ranges::merge(active, census.finished, std::back_inserter(seen));
  Ranges unseen;
  uint64_t next = 0;
  for (const uint64_t id : seen) unseen.add(std::exchange(next, id + 1), id);
  unseen.add(next, total);

  const auto share = [&](std::string_view name, uint64_t count) {
    return fmt::format(R"("{0}_warps":{1},"{0}_warps_pct":{2:.2f})", name, count,
                       100.0 * static_cast<double>(count) / static_cast<double>(total));
  };
  return fmt::format(R"({{"block":{},"grid":{},"summary":{{{},{},{},"total_warps":{}}},)"
                     R"("warp_id_ranges":{{"active":{},"finished":{},"never_executed":{}}}}})",
                     xyz_json(launch.block), xyz_json(launch.grid), share("active", active.size()),
                     share("finished", census.finished.size()),
                     share("never_executed", total - seen.size()), total, Ranges::of(active).json(),
                     Ranges::of(census.finished).json(), unseen.json());
}

}  // namespace

std::string WarpStatus::possible_hang_line(uint64_t seconds) const {
  return fmt::format(
      "Possible kernel hang: launch_id={} — state(looping={}, barrier={}, progressing={}) for {} "
      "seconds.",
      launch.grid_launch_id, census.count(Activity::kLooping), census.count(Activity::kBarrier),
      census.count(Activity::kProgressing), seconds);
}

std::string WarpStatus::log_lines() const {
  std::string text = fmt::format("==> WARP STATUS SUMMARY for launch_id={}", launch.grid_launch_id);
  for (const LiveWarp& warp : census.live) {
    text += fmt::format("\n  Warp{}[{}]: {}(inactive={}s", warp.last.warp,
                        fmt::join(warp.last.cta, ","), activity_name(warp.activity),
                        idle_seconds(warp, now_ns));
    if (warp.activity == Activity::kLooping) {
      text += fmt::format(", period={}, repeat={}", warp.loop.size(), warp.repeats);
    }
    text += ')';
  }
  return text;
}

std::string WarpStatus::snapshot_line() const {
  std::vector<std::string> warps;
  warps.reserve(census.live.size());
  for (const LiveWarp& warp : census.live) {
    warps.push_back(fmt::format(
        R"({{"cta":{0},"inactive_secs":{1},"last_instruction":{2},"last_seen_secs":{1},)"
        R"("loop":{{"period":{3},"repeat":{4}}},{5}"status":"{6}","warp_id":{7}}})",
        xyz_json(warp.last.cta), idle_seconds(warp, now_ns),
        instruction_json(kernel.instructions[warp.instruction], ""), warp.loop.size(), warp.repeats,
        loop_body_key(kernel, warp), activity_name(warp.activity), warp.last.warp));
  }
  return fmt::format(R"({{"active_warps":[{}],"kernel_launch_id":{},"warp_statistics":{}}})"
                     "\n",
                     fmt::join(warps, ","), launch.grid_launch_id, statistics_json(launch, census));
}

}  // namespace warplens::runtime
