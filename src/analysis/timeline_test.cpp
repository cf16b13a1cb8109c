#include "analysis/timeline.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "trace/gpu_time.h"

namespace warplens::analysis {
namespace {

using testing::ElementsAre;
using trace::Ipoint;

enum Line : uint32_t { kStart, kFirstTry, kNextTry, kProduct, kWaitForOlder, kWaitForAll, kExit };

struct Stamp {
  Line line;
  uint32_t ns;
  Ipoint moment = Ipoint::kBefore;
};

/// As "wait 2 10-50", with the clock about to wrap.
std::vector<std::string> spans_of(const std::vector<Stamp>& stamps) {
  trace::KernelInfo kernel{.sm_family = 90, .functions = {"k"}};
  for (const char* sass :
       {"LDC R1, c[0x0][0x28] ;", "SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR4], R0 ;",
        "SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR4], R0 ;",
        "HGMMA.64x8x16.F32 R24, gdesc[UR4], R24, gsb0 ;", "WARPGROUP.DEPBAR.LE gsb0, 0x1 ;",
        "WARPGROUP.DEPBAR.LE gsb0, 0x0 ;", "EXIT ;"}) {
    kernel.instructions.push_back({static_cast<uint32_t>(16 * kernel.instructions.size()), sass});
  }
  const KernelCode code(kernel);
  std::vector<std::string> spans;
  Timeline timeline(code, [&](const Span& span) {
    constexpr const char* kNames[] = {"life", "wait", "issue", "product"};
    spans.push_back(fmt::format("{} {} {}-{}{}", kNames[static_cast<size_t>(span.kind)],
                                span.opcode_id, span.start_ns, span.end_ns,
                                span.is_unfinished ? "..." : ""));
  });
  for (const auto& [line, ns, moment] : stamps) {
    trace::Site site{.opcode_id = line, .ipoint = moment};
    trace::mark_gpu_time(site);
    EXPECT_TRUE(timeline.add(site, {.timestamp = ns - 20}));
  }
  EXPECT_FALSE(timeline.add({}, {}));
  timeline.finish();
  return spans;
}

TEST(Timeline, TriesOfOneMbarrierAreOneWait) {
  EXPECT_THAT(spans_of({{kStart, 0},
                        {kFirstTry, 10},
                        {kNextTry, 30},
                        {kNextTry, 50, Ipoint::kAfter},
                        {kExit, 60}}),
              ElementsAre("wait 2 10-50", "life 0 0-60"));
}

TEST(Timeline, AProductLastsUntilTheWaitThatCoversIt) {
  EXPECT_THAT(spans_of({{kProduct, 0},
                        {kWaitForOlder, 1},
                        {kWaitForOlder, 2, Ipoint::kAfter},
                        {kProduct, 10},
                        {kWaitForOlder, 11},
                        {kWaitForOlder, 30, Ipoint::kAfter},
                        {kWaitForAll, 31},
                        {kWaitForAll, 40, Ipoint::kAfter},
                        {kExit, 41}}),
              ElementsAre("issue 3 0-0", "wait 4 1-2", "issue 3 10-10", "wait 4 11-30",
                          "product 3 0-30", "wait 5 31-40", "product 3 30-40", "life 0 0-41"));
}

TEST(Timeline, AWaitThatNeverEndsIsMarked) {
  EXPECT_THAT(spans_of({{kStart, 0}, {kFirstTry, 10}, {kNextTry, 90}}),
              ElementsAre("wait 2 10-90...", "life 0 0-90..."));
}

}  // namespace
}  // namespace warplens::analysis
