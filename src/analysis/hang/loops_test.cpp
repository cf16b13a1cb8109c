#include "analysis/hang/loops.h"

#include <gmock/gmock.h>

namespace warplens::analysis::hang {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

constexpr uint32_t kBarrier = 100, kGuardedExit = 101, kExit = 102;

std::shared_ptr<trace::KernelInfo> kernel() {
  auto info = std::make_shared<trace::KernelInfo>();
  info->instructions.resize(kBarrier, {.sass = "NOP ;"});
  for (const char* sass : {"BAR.SYNC.DEFER_BLOCKING 0x0 ;", "@P0 EXIT ;", "EXIT ;"}) {
    info->instructions.push_back({.sass = sass});
  }
  return info;
}

class Loops : public testing::Test {
 protected:
  bool run(uint32_t instruction, uint32_t value = 0, uint64_t warp = 0) {
    return loops_.add({.mode = trace::Mode::kRegTrace, .opcode_id = instruction},
                      {.site = instruction, .warp = warp}, std::array{value});
  }

  /// Returns how many records were not folded.
  size_t repeat(const std::vector<uint32_t>& body, uint32_t rounds, bool counts = false) {
    size_t kept = 0;
    for (uint32_t round = 0; round < rounds; ++round) {
      for (const uint32_t id : body) kept += run(id, counts && id == body[0] ? round : 0) ? 0 : 1;
    }
    return kept;
  }

  LoopTracker loops_{kernel()};
};

TEST_F(Loops, ASpinIsFoldedUntilTheWarpLeavesIt) {
  EXPECT_LT(repeat({7, 5, 6}, 10000), 300);
  EXPECT_EQ(loops_.live().at(0).activity, Activity::kLooping);
  EXPECT_THAT(loops_.live().at(0).loop, ElementsAre(5, 6, 7));
  EXPECT_FALSE(run(8));
  EXPECT_FALSE(run(5));
  EXPECT_EQ(loops_.live().at(0).activity, Activity::kProgressing);
}

TEST_F(Loops, ALoopWithACounterIsNeverFolded) {
  EXPECT_EQ(repeat({1, 2, 3}, 1000, true), 3000);
  EXPECT_EQ(loops_.live().at(0).activity, Activity::kLooping);
  EXPECT_FALSE(loops_.live().at(0).spins);
}

TEST_F(Loops, AnInstructionMayStandTwiceInALoop) {
  repeat({1, 2, 1, 3}, 50);
  EXPECT_THAT(loops_.live().at(0).loop, SizeIs(4));
}

TEST_F(Loops, AnExitThatASpinNeverTakesIsNoExit) {
  repeat({1, kGuardedExit}, 1000);
  EXPECT_THAT(loops_.live(), SizeIs(1));
  EXPECT_THAT(loops_.finished(), IsEmpty());
}

TEST_F(Loops, AWarpWhoseOtherLanesGoOnIsLiveAgain) {
  for (uint64_t warp = 0; warp < 5000; ++warp) run(kExit, 0, warp);
  run(kBarrier, 0, 3);
  EXPECT_THAT(loops_.finished(), SizeIs(4999));
  EXPECT_EQ(loops_.live().at(0).activity, Activity::kBarrier);
}

}  // namespace
}  // namespace warplens::analysis::hang
