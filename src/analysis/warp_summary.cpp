#include "analysis/warp_summary.h"

#include <fmt/format.h>

#include "support/text.h"

namespace warplens::analysis {
namespace {

void add_range(WarpClass& warps, uint64_t first, uint64_t last) {
  warps.count += last - first + 1;
  if (!warps.ranges.empty() && warps.ranges.back().second + 1 == first) {
    warps.ranges.back().second = last;
  } else {
    warps.ranges.emplace_back(first, last);
  }
}

uint64_t observed(const WarpSummary& summary) {
  return summary.completed.count + summary.in_progress.count;
}

/// Missing warps are a share of all, and the others a share of those seen.
double percentage(const WarpSummary& summary, const WarpClass& warps) {
  const uint64_t unseen = &warps == &summary.missing ? warps.count : 0;
  return static_cast<double>(warps.count) /
         (static_cast<double>(observed(summary)) + static_cast<double>(unseen)) * 100;
}

std::string class_text(const WarpSummary& summary, std::string_view label, const WarpClass& warps) {
  std::string ids;
  for (const auto& [first, last] : warps.ranges) {
    if (!ids.empty()) ids += ", ";
    ids += first == last ? std::to_string(first) : fmt::format("{}-{}", first, last);
  }
  return fmt::format("\n  {:<24}{:>6}  ({:.1f}%)\n    IDs: {}\n", label, warps.count,
                     percentage(summary, warps), ids.empty() ? "(none)" : ids);
}

std::string class_json(const WarpSummary& summary, const WarpClass& warps) {
  std::string ranges;
  for (const auto& [first, last] : warps.ranges) {
    ranges += fmt::format("{}[{},{}]", ranges.empty() ? "" : ",", first, last);
  }
  return fmt::format(R"({{"count":{},"percentage":{:.1f},"ranges":[{}]}})", warps.count,
                     percentage(summary, warps), ranges);
}

}  // namespace

Status WarpStates::observe(uint64_t warp, std::string_view sass) {
  WL_TRY(seen_.insert(warp));
  if (sass.find("EXIT") != sass.npos && trim_spaces(sass).ends_with(';'))
    return exited_.insert(warp);
  exited_.erase(warp);
  return {};
}

std::optional<WarpSummary> WarpStates::summarize(uint64_t launched) const {
  std::optional<WarpSummary> summary;
  seen_.for_each([&](uint64_t warp) {
    const uint64_t next = summary ? summary->highest + 1 : 0;
    if (!summary) summary = WarpSummary{.lowest = warp};
    if (warp > next) add_range(summary->missing, next, warp - 1);
    add_range(exited_.contains(warp) ? summary->completed : summary->in_progress, warp, warp);
    summary->highest = warp;
  });
  if (summary && launched > 0 && launched - 1 > summary->highest) {
    add_range(summary->missing, summary->highest + 1, launched - 1);
  }
  return summary;
}

std::string warp_summary_text(const WarpSummary& summary) {
  return fmt::format(
             "\n{0:─<50}\nWarp Summary\n{0:─<50}\n  Total warps observed:   {1}\n  Warp ID range:  "
             "        {2} - {3}\n",
             "", observed(summary), summary.lowest, summary.highest) +
         class_text(summary, "Completed (EXIT):", summary.completed) +
         class_text(summary, "In-progress:", summary.in_progress) +
         class_text(summary, "Missing (never seen):", summary.missing);
}

std::string warp_summary_json(const WarpSummary& summary) {
  return fmt::format(
      R"({{"total_observed":{},"warp_id_range":[{},{}],"completed":{},"in_progress":{},"missing":{}}})",
      observed(summary), summary.lowest, summary.highest, class_json(summary, summary.completed),
      class_json(summary, summary.in_progress), class_json(summary, summary.missing));
}

}  // namespace warplens::analysis
