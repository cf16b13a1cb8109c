#include "cli/deadlock_summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cli/commands.h"

namespace warplens::cli {
namespace {

using analysis::hang::Activity;
using analysis::hang::LiveWarp;
using Json = nlohmann::ordered_json;

Json summary_json(const TraceEnd& end) {
  const auto count = [&](Activity activity) -> uint64_t {
    return std::ranges::count(end.live, activity, &LiveWarp::activity);
  };
  // With no exit in sight, a last record is only what was about to run.
  const uint64_t unknown = end.exited == 0 ? count(Activity::kProgressing) : 0;
  const uint64_t progressing = count(Activity::kProgressing) - unknown;
  const uint64_t stuck = count(Activity::kBarrier) + count(Activity::kLooping);
  const bool is_suspect = !end.is_whole && stuck > 0 && progressing == 0;
  return {{"total_warps", end.live.size() + end.exited},
          {"status_counts",
           {{"EXITED", end.exited},
            {"BARRIER", count(Activity::kBarrier)},
            {"LOOPING", count(Activity::kLooping)},
            {"PROGRESSING", progressing},
            {"UNKNOWN", unknown}}},
          {"is_potential_hang", (is_suspect && unknown == 0) || !end.diagnosis.findings.empty()},
          {"is_soft_hang", is_suspect && unknown > 0},
          {"total_records", end.records},
          {"trace_appears_truncated", !end.is_whole}};
}

Json loops_json(const TraceEnd& end) {
  std::map<std::vector<uint32_t>, std::vector<uint64_t>> warps_by_loop;
  for (const LiveWarp& warp : end.live) {
    if (warp.activity != Activity::kLooping || warp.loop.empty()) continue;
    warps_by_loop[warp.loop].push_back(warp.last.warp);
  }
  const std::vector<trace::InstructionInfo>& known = end.kernel->instructions;
  Json loops = Json::array();
  for (const auto& [loop, warps] : warps_by_loop) {
    std::vector<std::string> pcs;
    Json instructions = Json::array();
    for (const uint32_t id : loop) {
      if (id >= known.size()) continue;
      pcs.push_back(fmt::format("{:#x}", known[id].pc));
      instructions.push_back({{"pc", pcs.back()}, {"sass", known[id].sass}});
    }
    loops.push_back({{"signature", fmt::format("{}", fmt::join(pcs, ","))},
                     {"period", loop.size()},
                     {"warp_count", warps.size()},
                     {"warps", warps},
                     {"loop_instructions", instructions}});
  }
  return loops;
}

}  // namespace

Json warps_json(const std::string& file, const std::string& kernel, const TraceEnd& end) {
  return {{"file", file},
          {"kernel", kernel},
          {"summary", summary_json(end)},
          {"loops", loops_json(end)}};
}

std::string warps_text(const Json& entry) {
  std::vector<std::string> counts;
  for (const auto& [status, count] : entry["summary"]["status_counts"].items()) {
    if (count != 0) counts.push_back(fmt::format(", {} {}", count.get<uint64_t>(), status));
  }
  std::string text =
      fmt::format("{}: {} warps{}\n", printable(entry["file"]),
                  entry["summary"]["total_warps"].get<uint64_t>(), fmt::join(counts, ""));
  for (const Json& loop : entry["loops"]) {
    text += fmt::format("  Loop: period={} warps={}\n", loop["period"].get<uint64_t>(),
                        loop["warp_count"].get<uint64_t>());
    for (const Json& instruction : loop["loop_instructions"]) {
      text += fmt::format("    pc {}: {}\n", instruction["pc"].get<std::string>(),
                          printable(instruction["sass"]));
    }
  }
  return text + '\n';
}

}  // namespace warplens::cli
