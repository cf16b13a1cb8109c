// Holds timelines against the random executions that they are drawn from.
#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "analysis/evidence.h"
#include "analysis/race/testing/execution.h"

namespace warplens::analysis::race::testing {
namespace {

using ::testing::ElementsAre;

Timeline timeline_of(const Finding& finding) { return finding.evidence.get()->timeline.value(); }

/// Whether a lane's events are instructions that its warp ran, in that order.
bool did_happen(const Timeline& timeline, uint32_t lane, const Recording& recording) {
  const Timeline::Lane& who = timeline.lanes[lane];
  const uint32_t warps = (recording.launch.block[0] + 31) / 32;
  auto record = recording.records.begin();
  return std::ranges::all_of(timeline.events, [&](const Timeline::Event& event) {
    if (event.lane != lane || !event.place) return true;
    record = std::find_if(record, recording.records.end(), [&](const Record& next) {
      return next.head.cta == who.cta && next.head.warp % warps == who.warp &&
             recording.kernel->sites[next.head.site].opcode_id == event.place->pc / 16;
    });
    return record != recording.records.end();
  });
}

/// Whether the edges that exist lead from all lanes of the first side to all of the second.
bool shows_order(const Timeline& timeline) {
  const auto& events = timeline.events;
  std::set<size_t> reached;
  for (size_t pass = 0; pass <= events.size(); ++pass) {
    for (size_t to = 0; to < events.size(); ++to) {
      if (events[to].side == 0U) reached.insert(to);
      for (size_t from = 0; from < to; ++from) {
        if (reached.contains(from) && events[from].lane == events[to].lane &&
            events[from].threads == events[to].threads && !(events[from].side && events[to].side))
          reached.insert(to);
      }
    }
    for (const Timeline::Edge& edge : timeline.edges) {
      if (edge.kind != "missing" && reached.contains(edge.from)) reached.insert(edge.to);
      if (edge.kind == "barrier" && reached.contains(edge.to)) reached.insert(edge.from);
    }
  }
  return std::ranges::any_of(reached, [&](size_t event) { return events[event].side == 1U; });
}

TEST(Timeline, ShowsOnlyWhatHappenedAndNeverOrdersARace) {
  std::set<std::string> edge_kinds;
  uint32_t ordered_but_unfenced = 0;
  for (uint32_t seed = 0; seed < 500; ++seed) {
    SCOPED_TRACE(seed);
    const Recording recording = compile(random_execution(seed), seed).recording;
    for (const Finding& finding : recording.check().findings) {
      const Timeline timeline = timeline_of(finding);
      for (uint32_t lane = 0; lane < timeline.lanes.size(); ++lane)
        ASSERT_TRUE(did_happen(timeline, lane, recording)) << finding.message;
      for (const Timeline::Edge& edge : timeline.edges) edge_kinds.insert(edge.kind);
      if (finding.message.ends_with("are not ordered")) {
        ASSERT_EQ(timeline.edges.back().kind, "missing");
        const bool is_one_warp = finding.sides[0].cta == finding.sides[1].cta &&
                                 finding.sides[0].warp == finding.sides[1].warp;
        ASSERT_TRUE(is_one_warp || !shows_order(timeline)) << finding.message;
      }
      if (finding.kind == kind::kMissingProxyFence && shows_order(timeline)) ++ordered_but_unfenced;
    }
  }
  EXPECT_THAT(edge_kinds, ElementsAre("barrier", "completion", "issue", "missing", "signal"));
  EXPECT_GT(ordered_but_unfenced, 0);
}

class TwoWarps : public ::testing::Test {
 protected:
  enum : uint8_t { kStore, kLoad, kBarrier, kFence };

  /// Each as "lane label".
  std::vector<std::string> events() const {
    std::vector<std::string> all;
    for (const Timeline::Event& event : timeline().events)
      all.push_back(std::to_string(event.lane) + " " + event.label);
    return all;
  }
  Timeline timeline() const { return timeline_of(recording_.check().findings.at(0)); }

  Recording recording_{make_kernel({"STS [R2], R3 ;", "LDS R0, [R2] ;",
                                    "BAR.SYNC.DEFER_BLOCKING 0x0 ;", "MEMBAR.SC.GPU ;", "EXIT ;"}),
                       1, 64};
  const Values words_{.regs = {{2, row(0, 4)}}};
};

TEST_F(TwoWarps, ABarrierThatOnlyOneHasReachedIsNoEdge) {
  recording_.run_in_all_warps(kBarrier);
  recording_.run(kStore, {.warp = 0}, words_);
  recording_.run(kBarrier, {.warp = 0});
  recording_.run(kLoad, {.warp = 1}, words_);
  EXPECT_THAT(events(),
              ElementsAre("0 barrier 0", "0 write", "0 barrier 0", "1 barrier 0", "1 read"));
  const std::vector<Timeline::Edge> edges = timeline().edges;
  ASSERT_EQ(edges.size(), 2);
  EXPECT_EQ(edges[0], (Timeline::Edge{0, 3, "barrier"}));
  EXPECT_EQ(edges[1], (Timeline::Edge{1, 4, "missing", edges[1].label}));
}

TEST_F(TwoWarps, SaysWhereItHasForgotten) {
  recording_.run(kStore, {.warp = 0}, words_);
  for (int i = 0; i < 1000; ++i) recording_.run(kFence, {.warp = 0});
  recording_.run(kLoad, {.warp = 1}, words_);
  const std::vector<std::string> shown = events();
  EXPECT_EQ(std::ranges::count(shown, "0 GPU fence"), 16);
  EXPECT_EQ(std::ranges::find(shown, "0 write")[1],
            "0 synchronisation that is no longer remembered");
}

}  // namespace
}  // namespace warplens::analysis::race::testing
