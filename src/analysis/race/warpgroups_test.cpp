// What cuBLAS's cooperative GEMMs do: two warpgroups take turns at one barrier, and one warp frees
// a slot for its whole group.
#include <gmock/gmock.h>

#include "analysis/race/testing/recording.h"

namespace warplens::analysis::race::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class SharedBarrier : public ::testing::Test {
 protected:
  enum Line : uint32_t { kBarrier, kStore, kLoad, kExit };

  void run(Line line, std::initializer_list<uint32_t> warps, uint32_t address = 0) {
    for (const uint32_t warp : warps)
      recording_.run(line, {0, warp}, {.regs = {{2, row(address, 4)}}});
  }
  std::vector<std::string> check() {
    recording_.run_in_all_warps(kExit);
    return summary(recording_.check());
  }

  Recording recording_{
      make_kernel({"BAR.SYNC 0x1, 0x40 ;", "STS [R2], R4 ;", "LDS R5, [R2] ;", "EXIT ;"}), 1, 128};
};

TEST_F(SharedBarrier, OrdersThoseWhoAreKnownToHaveMet) {
  run(kStore, {0});
  run(kBarrier, {0, 1});
  run(kLoad, {0});
  run(kBarrier, {2, 3});
  run(kLoad, {1});
  EXPECT_THAT(check(), IsEmpty());
}

TEST_F(SharedBarrier, AnyTwoOfThreeMayRunOn) {
  run(kBarrier, {0, 1, 2});
  run(kLoad, {2, 0});
  run(kBarrier, {3});
  EXPECT_THAT(check(), IsEmpty());
}

TEST_F(SharedBarrier, OrdersNothingWhileItIsOpenWhoMet) {
  run(kStore, {0});
  run(kBarrier, {0, 1, 2});
  run(kLoad, {1, 2});
  run(kBarrier, {3});
  EXPECT_THAT(check(), ElementsAre("error read-after-write 1 2"));
}

TEST_F(SharedBarrier, OrdersAgainOnceAllHaveLeft) {
  run(kBarrier, {0, 1, 2, 3});
  run(kLoad, {1, 2, 3});
  run(kStore, {0}, 512);
  run(kBarrier, {0, 1});
  run(kLoad, {1}, 512);
  EXPECT_THAT(check(), IsEmpty());
}

TEST_F(SharedBarrier, WithNobodySilentTheCountIsLost) {
  run(kBarrier, {0, 1});
  run(kLoad, {0, 1});
  run(kBarrier, {2});
  run(kLoad, {2});
  EXPECT_THAT(check(), ElementsAre(HasSubstr("had not opened its barrier")));
}

/// Warps 0 to 3 read a word and run products, warp 0 frees the word, and warp 4 writes it.
class GroupWait : public ::testing::Test {
 protected:
  enum Line : uint32_t { kInit, kSync, kLoad, kProduct, kWait, kFree, kAwait, kStore, kExit };

  GroupWait() {
    recording_.run(kInit, {0, 0, 1}, {.uregs = {{6, kMbarrier}, {8, mbarrier_word(1)}}});
    recording_.run_in_all_warps(kSync);
  }
  void run(Line line, std::initializer_list<uint32_t> warps, uint32_t lanes = kWholeWarp) {
    for (const uint32_t warp : warps)
      recording_.run(line, {0, warp, lanes}, {.uregs = {{6, kMbarrier}}});
  }
  void hand_over() {
    run(kWait, {0});
    run(kFree, {0}, 1);
    recording_.run_at(trace::Ipoint::kAfter, kAwait, {0, 4}, {.uregs = {{6, kMbarrier}}});
    run(kStore, {4}, 1);
  }
  std::vector<std::string> check() {
    recording_.run_in_all_warps(kExit);
    return summary(recording_.check());
  }

  static constexpr uint32_t kMbarrier = 0x800;
  Recording recording_{
      make_kernel({"SYNCS.EXCH.64 URZ, [UR6], UR8 ;", "BAR.SYNC 0x0 ;", "LDS R5, [R2] ;",
                   "HGMMA.64x8x16.F16 RZ, gdesc[URZ], RZ, !UPT, gsb0 ;",
                   "WARPGROUP.DEPBAR.LE gsb0, 0x0 ;", "SYNCS.ARRIVE.TRANS64.A1T0 RZ, [UR6], RZ ;",
                   "SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR6], RZ ;", "STS [R2], R4 ;", "EXIT ;"}),
      1, 160};
};

TEST_F(GroupWait, EndsTheReadsBeforeTheProductWithARemark) {
  run(kLoad, {0, 1, 2, 3});
  run(kProduct, {0, 1, 2, 3});
  hand_over();
  EXPECT_THAT(check(), ElementsAre("info write-after-read 2 7"));
}

TEST_F(GroupWait, IsNotRemarkedOnForTheWaitingWarpsOwnRead) {
  run(kLoad, {0});
  run(kProduct, {0, 1, 2, 3});
  hand_over();
  EXPECT_THAT(check(), IsEmpty());
}

TEST_F(GroupWait, DoesNotEndAReadAfterIt) {
  run(kProduct, {0, 1, 2, 3});
  run(kLoad, {3});
  hand_over();
  EXPECT_THAT(check(), ElementsAre("error write-after-read 2 7"));
}

TEST_F(GroupWait, MeansTheSameIfAWarpIsOneCommitLate) {
  run(kProduct, {0, 1, 2, 3});
  run(kLoad, {0, 1, 2, 3});
  run(kProduct, {0, 1, 2});
  hand_over();
  run(kProduct, {3});
  EXPECT_THAT(check(), ElementsAre("info write-after-read 2 7"));
}

TEST_F(GroupWait, IsUncheckedIfAWarpStaysBehind) {
  run(kProduct, {0, 1, 2, 3, 0, 1, 2, 0, 1, 2});
  hand_over();
  EXPECT_THAT(check(), ElementsAre(HasSubstr("two commits ahead")));
}

}  // namespace
}  // namespace warplens::analysis::race::testing
