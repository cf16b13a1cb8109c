#include <gtest/gtest.h>

#include "analysis/hang/diagnosis.h"
#include "analysis/race/testing/recording.h"

namespace warplens::analysis::race {
namespace {

using hang::Certainty;
using trace::Ipoint;

constexpr uint32_t kLane0 = 1, kOtherLanes = ~kLane0;
constexpr uint64_t kSecond = 1'000'000'000;

/// One warp, in which lane 0 has a path of its own.
class DivergentWarp : public ::testing::Test {
 protected:
  static constexpr uint32_t kPoll = 2, kReconverge = 5, kWarpSync = 6, kBarrier = 7;

  void run(uint32_t opcode_id, uint32_t lanes, uint64_t at_ns = 1) {
    recording_.run_at(Ipoint::kBefore, opcode_id, {.lanes = lanes});
    recording_.records.back().head.timestamp = at_ns;
  }

  void poll_for_ten_seconds(uint32_t lanes) {
    for (const uint64_t second : {1, 5, 10}) run(kPoll, lanes, second * kSecond);
  }

  Certainty certainty(uint64_t now_ns = 10 * kSecond) {
    Checker checker(recording_.kernel, recording_.launch, {.only_waits = true});
    checker.add(recording_.kernel->sites, testing::batch_of(recording_.records));
    return hang::diagnose(checker.look(now_ns, kSecond).snapshot).certainty;
  }

  testing::Recording recording_{
      testing::make_kernel({"MOV R2, RZ ;", "BSSY B0, 0x60 ;", "LDS R0, [R2] ;",
                            "ISETP.NE.AND P0, PT, R0, RZ, PT ;", "@!P0 BRA 0x20 ;", "BSYNC B0 ;",
                            "WARPSYNC.ALL ;", "BAR.SYNC.DEFER_BLOCKING 0x0 ;", "EXIT ;"}),
      1, 32};
};

TEST_F(DivergentWarp, ASilentLaneMayBeComputing) {
  for (const uint32_t wait : {kReconverge, kWarpSync, kBarrier}) {
    recording_.records.clear();
    run(wait, kOtherLanes);
    EXPECT_EQ(certainty(), Certainty::kRunning) << wait;
  }
  recording_.records.clear();
  poll_for_ten_seconds(kOtherLanes);
  EXPECT_EQ(certainty(), Certainty::kRunning);
}

TEST_F(DivergentWarp, IsStuckOnceEveryLaneIsAccountedFor) {
  run(kReconverge, kOtherLanes);
  poll_for_ten_seconds(kLane0);
  EXPECT_EQ(certainty(), Certainty::kStalled);
}

TEST_F(DivergentWarp, ALoopThatHasFallenSilentMayHaveEnded) {
  poll_for_ten_seconds(testing::kWholeWarp);
  EXPECT_EQ(certainty(), Certainty::kProven);
  EXPECT_EQ(certainty(20 * kSecond), Certainty::kRunning);
}

}  // namespace
}  // namespace warplens::analysis::race
